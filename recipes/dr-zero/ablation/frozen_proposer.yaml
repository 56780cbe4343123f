# @package _global_
# Each solver trains on the untrained model's questions.
stages:
  proposer_1: &frozen
    grpo: {max_num_steps: 0}
  proposer_2: *frozen
  proposer_3: *frozen
