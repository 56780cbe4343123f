# @package _global_
# recipe.yaml holds the paper's values. It needs env.root: see docs/environments/gui-benchmarks.md.
env: {max_parallel: 96}
agent: {prompt_from: '${oc.select:env.root,null}'} # the paper's Chinese prompt
# A sample has a screenshot of about 2,550 tokens, so they go through the model one at a time.
policy: {train_micro_batch_size: 1}
backend: {device: cuda, workers: 2} # auto would go on to the CPU
# Without a checkpoint, a backend that dies takes every step with it.
checkpointing: {save_period: 1, keep_top_k: 1}
