# @package _global_
# yaml-language-server: $schema=../../../schemas/recipe.schema.json
vars: {warm_start_steps: 6}
env: {train_listings: 200}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
grpo: {max_num_steps: 40, num_prompts_per_step: 16, num_generations_per_prompt: 16}
lora: {plugin: standard, rank: 16, alpha: 32}
