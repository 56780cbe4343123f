# @package _global_
clipping: {high: 0.2}
