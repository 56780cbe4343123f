# @package _global_
# Trains on clean screens alone. It is still tested under every corruption.
data: {corruption: {clean_share: 1}}
