# @package _global_
# yaml-language-server: $schema=../../../schemas/recipe.schema.json
vars: {warm_start_steps: 1}
env: {root: 'bundled:miniwob-grpo', tasks: [practice], max_clicks: {practice: 2}, train_listings: 32, test_listings: 16}
policy: {model_name: 'bundled:tiny-llama'}
grpo: {max_num_steps: 2, num_prompts_per_step: 8, num_generations_per_prompt: 8}
lora: {plugin: standard, rank: 4, alpha: 8}
