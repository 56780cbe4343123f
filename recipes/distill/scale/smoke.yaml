# @package _global_
defaults:
  - laptop
  - _self_

env: {train_size: 64, test_size: 16}
grpo: {max_num_steps: 2, num_prompts_per_step: 8}
scheduler: {warmup_steps: 1}
stages:
  expert:
    scheduler: {warmup_steps: 1}
