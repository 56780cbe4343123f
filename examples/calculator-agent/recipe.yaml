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
  generation: {max_new_tokens: 16, temperature: 0.7, val_temperature: 0}
lora: {plugin: standard, rank: 16, alpha: 32}
optimizer: {plugin: adamw, lr: 5.0e-4}
scheduler: {plugin: cosine, warmup_steps: 0, min_factor: 0.2}
data: {shuffle: false} # the rows take the four operations in turn, so each step has them all
grpo:
  max_num_steps: 16
  num_prompts_per_step: 4
  num_generations_per_prompt: 8
  rollout_schedule: lockstep # this agent never waits, so whole batches are faster on a CPU, and the run repeats exactly
