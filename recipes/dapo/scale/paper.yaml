# @package _global_
# recipe.yaml holds the source's values. The two files are yours to fetch.
env: {train_file: dapo-math-17k.parquet, test_file: aime-2024.parquet}
backend: {device: cuda} # auto would go on to the CPU
