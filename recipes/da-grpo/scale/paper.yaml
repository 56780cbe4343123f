# @package _global_
# recipe.yaml holds the paper's values. Set env.root to a checkout of AgentHijack.
env:
  train_tasks: evaluation_examples/test_success_uitars1.5_wo_impossible.json
  test_tasks: ${env.train_tasks} # as in the paper's code, so the figures are not held out
data: {val_on_test: true, test_on_train: true}
grpo: {val_at_start: false, val_period: 128}
checkpointing: {save_period: 128, keep_top_k: 3}
policy:
  train_micro_batch_size: 10 # an episode's turns share their tokens: up to ten screenshots of 2,691 each
  gradient_precision: bfloat16 # as in the paper's code; in float32 the sums do not fit in 80 GB
backend: {device: cuda, workers: 4} # auto would go on to the CPU
