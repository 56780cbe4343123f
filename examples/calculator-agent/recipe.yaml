# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
env:
  plugin: program
  command: [node, '${recipe.dir:}/agent.mjs']
  train_file: train.jsonl
  test_file: test.jsonl
  tag_fields: [operation]
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  max_total_sequence_length: 256
  generation: {max_new_tokens: 16, val_temperature: 0}
lora: {plugin: standard, rank: 16, alpha: 32}
optimizer: {plugin: adamw, lr: 3.0e-4}
grpo: {max_num_steps: 20, num_prompts_per_step: 4, num_generations_per_prompt: 8}
