# @package _global_
env: {plugin: pocket, train_size: 50, test_size: 30}
agent: {style: compact, restate_task: true} # the prompt that the base was trained on
grpo: {max_num_steps: 2}
policy:
  model_name: bundled:pocket-base
  train_micro_batch_size: 96
  max_total_sequence_length: null
  generation: {max_new_tokens: 12, val_max_new_tokens: null}
optimizer: {lr: 5.0e-5}
