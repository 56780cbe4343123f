# @package _global_
# One optimizer update on all of a step's turns, so clipping never engages.
policy: {train_global_batch_size: null}
