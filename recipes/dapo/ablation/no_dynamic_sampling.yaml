# @package _global_
batch: {dynamic_sampling: null}
