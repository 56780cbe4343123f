# @package _global_
batch: {replay: null}
