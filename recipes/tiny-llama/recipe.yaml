# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1

paper:
  title: The tiny Llama of miniwob-grpo's smoke scale

seed: 42
env: {plugin: miniwob, root: 'bundled:miniwob-grpo', tasks: [practice], max_clicks: {practice: 2}, train_listings: 1000, test_listings: 100}
agent: element_list
objective: sft
policy:
  model_name: 'bundled:tiny-llama'
  from_scratch: true
  train_global_batch_size: 12
  generation: {max_new_tokens: 4}
grpo: {max_num_steps: 20, num_prompts_per_step: 32, num_passes: 4, val_at_start: false}
lora: none
optimizer: {plugin: adamw, lr: 2.0e-3}
scheduler: {plugin: cosine, warmup_steps: 2}
