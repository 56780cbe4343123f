# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop
  - ablation: none

paper:
  title: MobileGym, Sim-to-Real
  url: https://github.com/Purewhiter/mobilegym
  reports: {success_rate: {before: 0.094, after: 0.222}}
  sources: # `paper` is what the authors state about their run; `code` is what v0.1.0 of their training script does
    policy.model_name: {paper: Qwen/Qwen3-VL-4B-Instruct, code: Qwen/Qwen3-VL-4B-Instruct}
    env.plugin: {paper: mobilegym, code: mobilegym}
    agent.plugin: {code: mobilegym}
    agent.style: {code: json}
    agent.restate_task: {code: false}
    reward.plugin: {code: shaped_progress}
    reward.side_effect: {code: 0.8}
    reward.overdue: {code: 0.5}
    reward.early_stop: {code: 0.8}
    reward.abort: {code: 0.5, note: written in the code but never applied there}
    advantage.plugin: {paper: grpo, code: grpo}
    advantage.normalize: {code: true}
    advantage.leave_one_out: {code: false}
    lora.plugin: {code: none}
    grpo.max_num_steps: {paper: 10, code: 13, note: 'the script runs one epoch of 160 tasks, and saves and validates at step 10'}
    grpo.num_prompts_per_step: {paper: 12, code: 12}
    grpo.num_generations_per_prompt: {paper: 8, code: 8}
    grpo.num_passes: {code: 1}
    grpo.loop_limit: {code: 8}
    grpo.env_attempts: {code: 3}
    policy.train_global_batch_size: {code: 96, note: 'a mini-batch of 12 tasks times 8 rollouts, counted in turns'}
    policy.max_grad_norm: {code: 1.0}
    policy.generation.temperature: {paper: 0.7, code: 0.7}
    policy.generation.val_temperature: {paper: 0.1, code: 0.1}
    policy.generation.top_p: {code: 0.95}
    policy.generation.max_new_tokens: {code: 1024}
    policy.generation.val_max_new_tokens: {code: 4096, note: the benchmark's default}
    policy.max_total_sequence_length: {code: 33792, note: 32768 tokens of prompt and 1024 of reply}
    loss.sample_unit: {code: turn}
    loss.aggregation: {code: seq-mean-token-mean}
    loss.normalize_over: {code: rollout, note: each update's sum is divided by all of the step's turns}
    loss.entropy_coef: {code: 0.01}
    clipping.low: {paper: 0.2, code: 0.2}
    clipping.high: {paper: 0.28, code: 0.28}
    clipping.dual: {code: 3.0}
    kl.plugin: {code: k3}
    kl.coef: {paper: 0.01, code: 0.001, note: the script's 0.01 sets a key that is not read}
    optimizer.plugin: {code: adamw}
    scheduler.plugin: {code: constant}
    optimizer.lr: {paper: 1.0e-6, code: 1.0e-6}
    optimizer.weight_decay: {code: 0.01}
  departures:
    - The loss is computed with the screenshots. The released trainer appears to drop them, and to score bare placeholder tokens.
    - Replies are scored at the temperature that sampled them. The released trainer samples at 0.7 and scores at 1.
    - Giving up after the goal is met halves the reward, as the authors intend. In their code that factor never applies.
    - A reply with a malformed point or number is scored as giving up, like one with no action. Their code does not discount it.
    - An episode whose judge fails is masked, not scored 0.
    - Evaluation has the benchmark's step limits and reply length, with the temperature and loop detector of training's validation.
    - The phone's clock is fixed, and the pause after an action is 0.8 s of the page's time. Theirs is the real clock, and a random pause.

seed: 42
grpo: {max_num_steps: 10, num_prompts_per_step: 12, num_generations_per_prompt: 8, num_passes: 1, loop_limit: 8, env_attempts: 3}
policy:
  model_name: Qwen/Qwen3-VL-4B-Instruct
  train_global_batch_size: 96
  max_grad_norm: 1.0
  max_total_sequence_length: 33792
  generation: {max_new_tokens: 1024, val_max_new_tokens: 4096, temperature: 0.7, val_temperature: 0.1, top_p: 0.95}
loss: {sample_unit: turn, aggregation: seq-mean-token-mean, normalize_over: rollout, entropy_coef: 0.01}
env: {plugin: mobilegym}
agent: {plugin: mobilegym, style: json}
reward: {plugin: shaped_progress}
advantage: grpo
clipping: {plugin: asymmetric, low: 0.2, high: 0.28, dual: 3.0}
kl: {plugin: k3, coef: 0.001, output_clamp: 10}
lora: none
optimizer: {plugin: adamw, lr: 1.0e-6, weight_decay: 0.01}
