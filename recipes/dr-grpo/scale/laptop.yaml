# @package _global_
env: {plugin: gridsim, size: small, train_size: 16000, test_size: 1000}
reward: {plugin: pass_mark, mark: 0.8} # right or wrong, as an answer is
grpo: {max_num_steps: 100, num_prompts_per_step: 32}
policy:
  model_name: bundled:gridsim-base
  train_global_batch_size: 64
  train_micro_batch_size: 64
  max_total_sequence_length: null
  generation: {max_new_tokens: 16}
optimizer: {lr: 1.0e-4}
checkpointing: {metric_name: 'val:mean_reward'}
