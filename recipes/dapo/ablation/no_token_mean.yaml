# @package _global_
loss: {aggregation: seq-mean-token-mean}
