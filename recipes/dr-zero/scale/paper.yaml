# @package _global_
# recipe.yaml holds the paper's values. The corpus and the test questions are yours to name: env.corpus and env.questions.
env: {url: 'http://127.0.0.1:8000/retrieve', train_size: 169615}
policy: {train_micro_batch_size: 2}
checkpointing: {save_period: 25}
backend: {device: cuda, workers: 8} # auto would go on to the CPU
