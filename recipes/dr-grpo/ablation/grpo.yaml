# @package _global_
# The paper's baseline, with both of the divisions that Dr. GRPO removes.
advantage: {normalize: true, epsilon: 1.0e-8}
loss: {aggregation: seq-mean-token-mean}
