# @package _global_
# recipe.yaml holds the source's values. The two files are yours to fetch.
env: {train_file: math-levels-3-to-5.jsonl, test_file: aime-2024.jsonl}
backend: {device: cuda} # auto would go on to the CPU
