# @package _global_
# SmolLM2's 360M model into its 135M one, on how they begin to answer short questions.
env:
  plugin: dataset
  train_file: ${recipe.dir:}/prompts/train.csv
  test_file: ${recipe.dir:}/prompts/test.csv
  answer_field: null
reward: none
objective: {plugin: distill, teacher: HuggingFaceTB/SmolLM2-360M-Instruct}
grpo: {max_num_steps: 40, num_prompts_per_step: 8, num_generations_per_prompt: 4}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  max_total_sequence_length: 64
  train_micro_batch_size: 32
  generation: {max_new_tokens: 12}
lora: {plugin: standard, rank: 16, alpha: 32}
optimizer: {lr: 5.0e-4}
