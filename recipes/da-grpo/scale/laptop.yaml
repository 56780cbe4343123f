# @package _global_
env: {plugin: pocket, train_size: 300, test_size: 150} # few tasks, since replay needs a task to come again
agent: {plugin: mobilegym, style: compact, restate_task: true} # the only prompt that the base knows
corruption: # evaluated, never trained on
  accidental_touch: {}
  app_minimization: {}
  initialization_error: {}
  network_error: {}
  verification: {}
  wallpaper: {}
grpo: {max_num_steps: 100, num_prompts_per_step: 8}
policy:
  model_name: bundled:pocket-base
  image_processor_kwargs: {min_pixels: 32768} # a shrunken screen is blurred, but keeps the 32 tokens that the base can read
  train_micro_batch_size: 96
  max_total_sequence_length: null
  generation: {max_new_tokens: 12}
optimizer: {lr: 1.0e-4}
scheduler: {warmup_steps: 5}

stages:
  warm_start: # on the templates that the base knows, until it sometimes closes a second app
    objective: sft
    env: {tasks: [settings, contacts, chat.send]}
    data: {corruption: {train: [multi_apps], clean_share: 0.5}}
    batch: []
    grpo: {max_num_steps: 50, num_prompts_per_step: 10, val_at_start: false, val_at_end: false}
    optimizer: {lr: 2.0e-4}
  grpo: {}
