# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop
  - ablation: none

paper:
  title: Understanding R1-Zero-Like Training, Dr. GRPO
  url: https://arxiv.org/abs/2503.20783
  reports: {aime_2024: 0.433}
  sources: # `code` is the Qwen-Math run of examples/qwen2.5-math-7b.sh in sail-sg/understand-r1-zero at dfca49d, with Oat's defaults
    policy.model_name: {code: Qwen/Qwen2.5-Math-7B}
    env.plugin: {code: dataset, note: 'MATH, levels 3 to 5'}
    reward.plugin: {code: math, note: Math-Verify there}
    objective.plugin: {code: grpo}
    grpo.num_prompts_per_step: {code: 128}
    grpo.num_generations_per_prompt: {code: 8}
    grpo.num_passes: {code: 1}
    policy.train_global_batch_size: {code: 128, note: so 8 updates a step}
    policy.max_grad_norm: {code: 1.0}
    policy.max_total_sequence_length: {code: 4024}
    policy.generation.max_new_tokens: {code: 3000}
    policy.generation.temperature: {code: 1.0}
    policy.generation.top_p: {code: 1.0}
    policy.generation.val_temperature: {code: 0}
    advantage.plugin: {code: grpo}
    advantage.normalize: {code: false, note: the first of the method's two changes}
    loss.aggregation: {code: constant-normalized, note: the second}
    clipping.plugin: {code: symmetric}
    clipping.epsilon: {code: 0.2}
    kl.plugin: {code: none}
    lora.plugin: {code: none}
    optimizer.plugin: {code: adamw}
    optimizer.lr: {code: 1.0e-6}
    optimizer.betas: {code: [0.9, 0.95]}
    optimizer.weight_decay: {code: 0}
    scheduler.plugin: {code: constant}
  departures:
    - The prompt is what the model's own chat template writes. The code spells out Qwen's template.
    - Answers are compared by reward math, which also takes an answer that is stated without a box.
    - An update takes whole groups, in their order.
    - A prompt that is too long is an error.
    - The number of steps is ours. The script allows 20 epochs.

seed: 42
grpo: {max_num_steps: 400, num_prompts_per_step: 128, num_generations_per_prompt: 8}
policy:
  model_name: Qwen/Qwen2.5-Math-7B
  train_global_batch_size: 128
  max_grad_norm: 1.0
  max_total_sequence_length: 4024
  generation: {max_new_tokens: 3000, temperature: 1.0, val_temperature: 0}
loss: {sample_unit: episode, aggregation: constant-normalized}
env: {plugin: dataset, prompt_field: problem}
agent: chat
reward: math
advantage: {plugin: grpo, normalize: false}
clipping: {plugin: symmetric, epsilon: 0.2}
kl: none
lora: none
optimizer: {plugin: adamw, lr: 1.0e-6, betas: [0.9, 0.95], weight_decay: 0}
scheduler: constant
