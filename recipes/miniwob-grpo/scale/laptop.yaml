# @package _global_
vars: {warm_start_steps: 4}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
grpo: {max_num_steps: 60, num_prompts_per_step: 8, num_generations_per_prompt: 16}
lora: {plugin: standard, rank: 16, alpha: 32}
optimizer: {plugin: adamw, lr: 3.0e-4, weight_decay: 0}
