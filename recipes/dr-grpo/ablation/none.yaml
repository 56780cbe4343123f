# @package _global_
# The method as published.
