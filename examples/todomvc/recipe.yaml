# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
seed: 42

env:
  plugin: web
  root: node_modules/todomvc/examples/vanillajs # npm install todomvc@0.1.1
  train_file: ${recipe.dir:}/tasks.jsonl
  test_fraction: 0.4
  ignore: 'h1, footer, #toggle-all'
agent: {plugin: browser, actions: [click, submit]}
reward: success

policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
  max_total_sequence_length: 384
  generation: {max_new_tokens: 16, temperature: 0.8, val_temperature: 0}
lora: {plugin: standard, rank: 16, alpha: 32}
grpo: {max_num_steps: 40, num_prompts_per_step: 4, num_generations_per_prompt: 8}
kl: none
optimizer: {plugin: adamw, lr: 3.0e-4, weight_decay: 0}
