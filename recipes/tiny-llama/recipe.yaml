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
  generation: {max_new_tokens: 4}
grpo: {max_num_steps: 120, num_prompts_per_step: 16, val_at_start: false}
lora: none
optimizer: {plugin: adamw, lr: 3.0e-3}
scheduler: {plugin: cosine, warmup_steps: 10}
