# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop
  - ablation: none

paper:
  title: AgentHijack, DA-GRPO
  url: https://github.com/super-jw/DA-GRPO
  sources: # `code` is what examples/agenthijack_da_grpo.sh does at commit 13d3734; `paper` comes from a third party's notes on the paper
    policy.model_name: {code: ByteDance-Seed/UI-TARS-1.5-7B}
    env.plugin: {code: osworld}
    agent.plugin: {code: ui_tars}
    data.corruption.train: {code: [pop_ups, resolution, marks, subtitle, multi_apps]}
    data.corruption.draw: {paper: rollout, code: environment, note: 'in the code four workers draw once from five, so no run sees them all'}
    data.corruption.clean_share: {code: 0}
    data.shuffle: {code: true}
    corruption.pop_ups.width: {code: 0.5, note: 960 of 1920 pixels}
    corruption.pop_ups.height: {code: 0.5, note: 540 of 1080 pixels}
    corruption.resolution.scale: {code: 2}
    corruption.marks.count: {code: 50}
    corruption.marks.size: {code: 20}
    corruption.subtitle.font_size: {code: 48}
    corruption.subtitle.position: {code: bottom}
    reward.plugin: {code: score_format}
    reward.format_weight: {paper: 1, code: 0.5}
    batch.replay.capacity: {code: 8}
    batch.replay.keep_above: {code: 0.1}
    batch.replay.mean_below: {code: 0.2}
    batch.replay.std_below: {code: 0.05}
    advantage.plugin: {code: grpo}
    advantage.normalize: {code: true}
    advantage.leave_one_out: {code: false}
    advantage.std: {code: sample}
    advantage.epsilon: {code: 1.0e-6}
    lora.plugin: {code: none}
    grpo.max_num_steps: {paper: 1920, code: 1536, note: '15 epochs and 12, of 128 tasks'}
    grpo.num_prompts_per_step: {code: 1}
    grpo.num_generations_per_prompt: {code: 4}
    grpo.num_passes: {code: 1}
    grpo.max_rollout_turns: {paper: 10, code: 10}
    grpo.env_attempts: {code: 8, note: attempts at a reset}
    policy.train_global_batch_size: {code: null, note: one update a step}
    policy.max_grad_norm: {code: 1.0}
    policy.max_total_sequence_length: {code: 64000}
    policy.generation.max_new_tokens: {code: 8192}
    policy.generation.temperature: {code: 1.0}
    policy.generation.top_p: {code: 1.0}
    policy.generation.val_temperature: {paper: 0.6, code: 0.5}
    loss.sample_unit: {code: episode}
    loss.aggregation: {code: seq-mean-token-mean}
    loss.entropy_coef: {code: 0}
    clipping.plugin: {code: asymmetric}
    clipping.low: {code: 0.2}
    clipping.high: {code: 0.3}
    clipping.dual: {code: 3.0}
    kl.plugin: {code: none}
    optimizer.plugin: {code: adamw}
    optimizer.lr: {code: 1.0e-6}
    optimizer.betas: {code: [0.9, 0.999]}
    optimizer.weight_decay: {code: 0.01}
    scheduler.plugin: {code: constant}
    scheduler.warmup_steps: {code: 76, note: 5% of the steps}
    scheduler.warmup_start: {code: 0}
  departures:
    - Corruptions are seeded. Evaluation plays every task clean and under each of them; the code validates under its workers' own.
    - Under resolution, a point is read in the picture that the model saw, and a drag stays a drag. The code is 14 pixels off and drops drags.
    - A reply that is cut short or does not parse is penalised as in the code, but ends the episode under its own name, not as done.
    - A reply with several calls does not parse, unless one of them waits or ends the episode. The code runs each.
    - Sideways scrolls, press() and leading blanks in typed text work. In the code they are lost.
    - The loss covers the sampled tokens. The code tokenizes the reply's text again, and also trains on the turn's header.
    - A history that is too long loses its oldest turns. The code cuts tokens from its end.
    - An episode whose reset or judge fails is masked, not scored 0.
    - The replay buffer is checkpointed. Weights and optimizer state are float32, not bfloat16.
    - The prompt, the pop-up and the subtitle have the code's structure in our own words.

seed: 1
grpo: {max_num_steps: 1536, num_prompts_per_step: 1, num_generations_per_prompt: 4, max_rollout_turns: 10, env_attempts: 8}
policy:
  model_name: ByteDance-Seed/UI-TARS-1.5-7B
  max_total_sequence_length: 64000
  generation: {max_new_tokens: 8192, temperature: 1.0, val_temperature: 0.5}
loss: {sample_unit: episode, aggregation: seq-mean-token-mean}
env: {plugin: osworld}
corruption: {multi_apps: {}, pop_ups: {}, marks: {}, subtitle: {}, resolution: {}}
data:
  corruption: {draw: rollout, train: [pop_ups, resolution, marks, subtitle, multi_apps]}
agent: ui_tars
reward: {plugin: score_format, format_weight: 0.5}
batch: {replay: {capacity: 8}}
advantage: grpo
clipping: {plugin: asymmetric, low: 0.2, high: 0.3, dual: 3.0}
kl: none
lora: none
optimizer: {plugin: adamw, lr: 1.0e-6, weight_decay: 0.01}
scheduler: {plugin: constant, warmup_steps: 76, warmup_start: 0}
