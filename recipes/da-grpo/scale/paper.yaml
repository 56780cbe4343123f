# @package _global_
# recipe.yaml holds the paper's values. Set env.root to a checkout of AgentHijack.
env:
  train_tasks: evaluation_examples/test_success_uitars1.5_wo_impossible.json
  test_tasks: ${env.train_tasks} # as in the paper's code, so the figures are not held out
grpo: {val_at_start: false, val_period: 128}
checkpointing: {save_period: 128, keep_top_k: 3}
policy: {train_micro_batch_size: 1} # a prompt has up to ten screenshots of 2,691 tokens
backend: {device: cuda} # auto would go on to the CPU
