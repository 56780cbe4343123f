# @package _global_
# yaml-language-server: $schema=../../../schemas/recipe.schema.json
vars: {warm_start_steps: 24}
env:
  tasks: [click-button, click-link, click-widget, click-option, enter-text-dynamic]
  max_clicks: {click-option: 2, enter-text-dynamic: 2}
  marks: true
  typing: true
  train_listings: 30
  test_listings: 40
agent: marks
policy:
  model_name: HuggingFaceTB/SmolVLM-256M-Instruct
  revision: d039ab0d4b9311b617e8ffec1d06c8464364aeb3
  image_processor_kwargs: {do_image_splitting: false} # one tile a screen
  max_total_sequence_length: 256
  generation: {max_new_tokens: 10}
lora: {plugin: standard, rank: 16, alpha: 32, exclude_modules: ['*vision_model*', '*connector*']}
grpo: {max_num_steps: 80, num_prompts_per_step: 4, num_generations_per_prompt: 8}
optimizer: {lr: 1.0e-4}
stages: {warm_start: {grpo: {num_prompts_per_step: 4}}}
