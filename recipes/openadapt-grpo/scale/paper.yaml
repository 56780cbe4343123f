# @package _global_
# recipe.yaml holds the code's values. Set env.url, env.evaluate_url and env.train_tasks.
grpo: {val_at_start: false, val_at_end: false} # the code evaluates nothing; to do so, set these and env.test_tasks
checkpointing: {save_period: 50}
policy: {train_micro_batch_size: 1, quantization: int4}
backend: {device: cuda} # auto would go on to the CPU
