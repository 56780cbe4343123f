# @package _global_
defaults:
  - laptop
  - _self_

env: {train_size: 4, test_size: 2}
grpo: {max_num_steps: 2, num_prompts_per_step: 4}
scheduler: {warmup_steps: 0, warmup_start: null}
stages: {warm_start: null, grpo: null}
