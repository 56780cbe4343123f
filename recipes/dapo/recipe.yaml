# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop
  - ablation: none

paper:
  title: DAPO
  url: https://arxiv.org/abs/2503.14476
  reports: {aime_2024_avg_at_32: {dapo: 0.50, grpo: 0.30}}
  sources: # `paper` is section 4.1; `code` is verl's recipe/dapo/run_dapo_qwen2.5_32b.sh at 24c7032, with verl's defaults
    policy.model_name: {paper: Qwen/Qwen2.5-32B, code: Qwen/Qwen2.5-32B}
    env.plugin: {paper: dataset, note: 'DAPO-Math-17K, tested on AIME 2024'}
    reward.plugin: {paper: math}
    objective.plugin: {paper: grpo}
    grpo.num_prompts_per_step: {paper: 512, code: 512}
    grpo.num_generations_per_prompt: {paper: 16, code: 16}
    grpo.num_passes: {paper: 1, code: 1}
    grpo.val_num_generations_per_prompt: {paper: 32, note: the code's test file holds each problem 32 times}
    policy.train_global_batch_size: {paper: 512, code: 512, note: '32 prompts of 16 replies, so 16 updates a step'}
    policy.max_grad_norm: {code: 1.0}
    policy.max_total_sequence_length: {code: 22528}
    policy.generation.max_new_tokens: {paper: 20480, code: 20480}
    policy.generation.temperature: {code: 1.0}
    policy.generation.top_p: {code: 1.0}
    policy.generation.val_temperature: {paper: 1.0, code: 1.0}
    policy.generation.val_top_p: {paper: 0.7, code: 0.7}
    batch.dynamic_sampling.max_rounds: {code: 30, note: '10 rounds of 1,536 prompts there'}
    batch.reward_scaling.target_min: {paper: -1, note: a wrong answer is worth −1}
    batch.overlong_shaping.buffer: {paper: 4096, code: 4096}
    batch.overlong_shaping.penalty: {paper: 1, code: 1}
    advantage.plugin: {paper: grpo, code: grpo}
    advantage.normalize: {paper: true, code: true}
    loss.aggregation: {paper: token-mean, code: token-mean}
    loss.entropy_coef: {code: 0}
    clipping.plugin: {paper: asymmetric}
    clipping.low: {paper: 0.2, code: 0.2}
    clipping.high: {paper: 0.28, code: 0.28}
    clipping.dual: {code: 10, note: the paper has no such bound}
    kl.plugin: {paper: none, code: none}
    lora.plugin: {code: none}
    optimizer.plugin: {paper: adamw}
    optimizer.lr: {paper: 1.0e-6, code: 1.0e-6}
    optimizer.weight_decay: {code: 0.1}
    scheduler.plugin: {paper: constant}
    scheduler.warmup_steps: {paper: 20, code: 10}
  departures:
    - Dynamic sampling plays further rounds of 512 prompts. The code plays 1,536 at a time.
    - Answers are compared by reward math, not by the code's normalised strings, and a reply that is cut is wrong.
    - A prompt that is too long is an error. The code cuts it from the left.
    - The number of steps is ours. The code runs for one epoch of its file.

seed: 42
grpo: {max_num_steps: 320, num_prompts_per_step: 512, num_generations_per_prompt: 16, val_num_generations_per_prompt: 32}
policy:
  model_name: Qwen/Qwen2.5-32B
  train_global_batch_size: 512
  max_grad_norm: 1.0
  max_total_sequence_length: 22528
  generation: {max_new_tokens: 20480, temperature: 1.0, val_temperature: 1.0, val_top_p: 0.7}
loss: {sample_unit: episode, aggregation: token-mean}
env: {plugin: dataset, answer_field: reward_model.ground_truth}
agent: chat
reward: math
batch:
  dynamic_sampling: {max_rounds: 30} # first, so that it sees the answers alone
  reward_scaling: {target_min: -1}
  overlong_shaping: {buffer: 4096, penalty: 1}
advantage: grpo
clipping: {plugin: asymmetric, low: 0.2, high: 0.28, dual: 10}
kl: none
lora: none
optimizer: {plugin: adamw, lr: 1.0e-6, weight_decay: 0.1}
scheduler: {plugin: constant, warmup_steps: 10, warmup_start: 0}
