# @package _global_
# The paper's baseline: none of its four techniques.
batch: {dynamic_sampling: null, overlong_shaping: null}
clipping: {high: 0.2}
loss: {aggregation: seq-mean-token-mean}
