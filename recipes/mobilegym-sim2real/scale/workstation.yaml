# @package _global_
# The paper's reward and protocol on its own simulator, with a model that two CPU cores can train. It needs env.root.
env:
  tasks: [clock.ToggleAlarm, sms.OpenConversationBySender, notes.ChangeViewMode, wechat.OpenNewFriends]
  instances: {train: 40, test: 25}
  spare_steps: 0
  language: en
  marks: true
  pixel_ratio: 1.5 # the model sees 512 by 512 pixels
  memoize: true
  max_parallel: 8
agent: marks
policy:
  model_name: HuggingFaceTB/SmolVLM-256M-Instruct
  revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
  image_processor_kwargs: {do_image_splitting: false} # one tile a screen
  max_total_sequence_length: 256
  generation: {max_new_tokens: 4, val_max_new_tokens: null}
lora: {plugin: standard, rank: 16, alpha: 32, exclude_modules: ['*vision_model*', '*connector*']}
optimizer: {lr: 4.0e-5} # at 2e-4, one step makes the model forget to say done

stages:
  warm_start:
    objective: sft
    kl: none
    loss: {entropy_coef: 0}
    optimizer: {lr: 3.0e-4}
    grpo: {max_num_steps: 50, num_prompts_per_step: 2, val_at_start: false, val_at_end: false}
  grpo:
    from: warm_start
