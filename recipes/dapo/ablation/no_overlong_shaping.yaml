# @package _global_
batch: {overlong_shaping: null}
