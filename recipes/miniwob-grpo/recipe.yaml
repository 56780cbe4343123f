# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop

paper:
  title: GRPO on MiniWoB++
  url: https://github.com/Farama-Foundation/miniwob-plusplus
  departures:
    - This follows no paper's protocol, so its figures do not compare with published MiniWoB++ scores.
    - It plays a few tasks, read as a list of elements or as a screenshot with numbered marks, with no time limit and no discount for time.
    - A few demonstrations teach the reply format first. "Before" is measured after them.

seed: 42
env: {plugin: miniwob}
agent: element_list
reward: success
advantage: grpo
clipping: asymmetric
kl: none
# Keeps the policy exploring: a group whose rollouts all press Submit at once teaches nothing.
loss: {entropy_coef: 0.04}
optimizer: {plugin: adamw, lr: 2.0e-4, weight_decay: 0}
scheduler: {plugin: cosine, warmup_steps: 5, min_factor: 0.1}
policy:
  generation: {max_new_tokens: 4, temperature: 1.0, val_temperature: 0}

stages:
  warm_start:
    objective: sft
    loss: {entropy_coef: 0}
    optimizer: {lr: 3.0e-4}
    scheduler: constant
    grpo: {max_num_steps: '${vars.warm_start_steps}', num_prompts_per_step: 8, val_at_start: false, val_at_end: false}
  grpo:
    from: warm_start
