# @package _global_
# recipe.yaml holds the source's values.
data: {val_on_test: true} # the source has one split for both
policy: {train_micro_batch_size: 2}
backend: {device: cuda} # auto would go on to the CPU
