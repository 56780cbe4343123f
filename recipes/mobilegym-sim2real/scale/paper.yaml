# @package _global_
# recipe.yaml holds the paper's values. A sample has a screenshot of about 2,550 tokens, so they go through the model one at a time.
policy: {train_micro_batch_size: 1}
