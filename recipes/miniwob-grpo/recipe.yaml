recipe: 1
defaults:
  - _self_
  - scale: laptop

paper:
  title: GRPO on MiniWoB++
  url: https://github.com/Farama-Foundation/miniwob-plusplus
  departures:
    - This follows no paper's protocol, so its figures do not compare with published MiniWoB++ scores.
    - It plays four click tasks, read as a list of elements, with no time limit and no discount for time.
    - A few demonstrations teach the reply format first. "Before" is measured after them.

seed: 42
env: {plugin: miniwob}
agent: element_list
reward: success
advantage: grpo
clipping: asymmetric
kl: none
policy:
  generation: {max_new_tokens: 4, temperature: 1.0, val_temperature: 0}

stages:
  warm_start:
    objective: sft
    grpo: {max_num_steps: '${vars.warm_start_steps}', val_at_start: false, val_at_end: false}
  grpo:
    from: warm_start
