# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1

paper:
  title: The base model of mobilegym-sim2real
  departures:
    - This follows no paper. It stands in for the pre-training of Qwen3-VL, on correct demonstrations in pocket.

seed: 1
env:
  plugin: pocket
  train: lessons
  train_size: ${mul:${grpo.max_num_steps},${grpo.num_prompts_per_step}} # no lesson is repeated
data: {shuffle: false} # keeps the drills of one screen together, so its picture is computed once
agent: {plugin: mobilegym, style: compact, restate_task: true}
reward: shaped_progress
objective: sft
lora: none
policy:
  model_name: bundled:pocket-base
  from_scratch: true
  train_micro_batch_size: 128
  generation: {max_new_tokens: 12, val_temperature: 0.1}
grpo: {num_prompts_per_step: 96, val_at_start: false, val_at_end: false}
optimizer: {plugin: adamw, lr: 1.0e-3, betas: [0.9, 0.98]}
scheduler: {plugin: cosine, warmup_steps: 20, min_factor: 1} # a warm-up, then constant
run: {keep_train_episodes: 0}

stages:
  cards: # read one word
    env: {drills: {share: 1, cards: 1}}
    grpo: {max_num_steps: 130, num_prompts_per_step: 64}
  few_words: # find one of three words
    env: {drills: {share: 1, cards: 0.25, locating: 0.375, words: 3, vocabulary: [3, 3]}}
    grpo: {max_num_steps: 300}
  all_words: # find any word
    env: {drills: {share: 1, cards: 0.25, locating: 0.25, words: 5, vocabulary: [4, 72]}}
    grpo: {max_num_steps: 1000}
  first_steps: # choose a task's first action on a whole screen
    env: {drills: {share: 1, cards: 0.125, locating: 0.125, reading: 0.125}}
    grpo: {max_num_steps: 600, num_prompts_per_step: 64}
  tasks: # carry a task through
    env: {drills: {share: 0.8, cards: 0.125}}
    grpo: {max_num_steps: 1100, num_prompts_per_step: 80, val_at_end: true}
    scheduler: {min_factor: 0.05}
    checkpointing: {dtype: bfloat16}
