# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop

paper:
  title: On-policy distillation

seed: 42
grpo: {num_generations_per_prompt: 1} # the teacher judges each token, so no group is needed
policy:
  max_grad_norm: 1.0
  generation: {temperature: 1.0}
loss: {aggregation: token-mean}
agent: chat
kl: none
optimizer: {plugin: adamw, weight_decay: 0}
scheduler: {plugin: cosine, warmup_steps: 2}
