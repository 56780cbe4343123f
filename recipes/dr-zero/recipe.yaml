# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop
  - ablation: none

paper:
  title: Dr. Zero
  url: https://arxiv.org/abs/2601.07055
  sources: # `code` is facebookresearch/drzero at 0591d53, with verl 0.5.0's defaults. A key without a stage is the solver's.
    policy.model_name: {code: Qwen/Qwen2.5-3B-Instruct}
    lora.plugin: {code: none}
    env.plugin: {code: search}
    env.url: {code: 'http://127.0.0.1:8000/retrieve', note: e5-base-v2 over wiki-18}
    env.top_k: {code: 3}
    env.timeout: {code: 30}
    tasks.samples: {code: 5}
    tasks.parts: {code: 5, note: iteration i writes questions from fifth i of the passages}
    reward.plugin: {code: success, note: exact match of the last answer}
    advantage.plugin: {code: grpo}
    advantage.normalize: {code: true}
    advantage.leave_one_out: {code: false}
    advantage.std: {code: sample}
    grpo.max_num_steps: {code: 50, note: the scripts run an epoch and take the checkpoint of step 50}
    grpo.num_prompts_per_step: {code: 256}
    grpo.num_generations_per_prompt: {code: 5}
    grpo.num_passes: {code: 1}
    data.shuffle: {code: false}
    policy.train_global_batch_size: {code: null, note: 'one update a step, so clipping never engages'}
    policy.max_grad_norm: {code: 0.1}
    policy.generation.temperature: {code: 1}
    policy.generation.top_p: {code: 1}
    policy.generation.val_temperature: {code: 0}
    policy.generation.max_new_tokens: {code: 2560}
    loss.sample_unit: {code: episode}
    loss.aggregation: {code: token-mean}
    loss.entropy_coef: {code: 0}
    clipping.low: {code: 0.2}
    clipping.high: {code: 0.2}
    clipping.dual: {code: 3.0}
    kl.plugin: {code: none, note: 'the scripts turn it off; the author has since advised it against collapse'}
    optimizer.plugin: {code: adamw}
    optimizer.lr: {code: 1.0e-6}
    optimizer.weight_decay: {code: 0.01}
    scheduler.plugin: {code: constant}
    scheduler.warmup_steps: {code: 3, note: '3% of an epoch of 132 steps, not of the 50 that count'}
    checkpointing.save_period: {code: 25}
    checkpointing.carry_over: {code: false, note: a solver starts from the last one's weights alone}
    stages.proposer_1.env.hop_ratio: {code: [4, 3, 2, 1]}
    stages.proposer_1.env.train_size: {code: 169615, note: as many as Search-R1's training file has rows}
    stages.proposer_1.grpo.max_num_steps: {code: 50}
    stages.proposer_1.grpo.num_prompts_per_step: {code: 256}
    stages.proposer_1.grpo.num_generations_per_prompt: {code: 1}
    stages.proposer_1.advantage.plugin: {code: hrpo, note: grpo_batch in the code}
    stages.proposer_1.advantage.group_of_one: {code: reward}
    stages.proposer_1.reward.attempts: {code: 5, note: 'the config says 4, and the scripts override it'}
    stages.proposer_1.reward.format_weight: {code: 0.5}
    stages.proposer_1.optimizer.lr: {code: 1.0e-6}
    stages.proposer_1.scheduler.warmup_steps: {code: 19, note: 3% of an epoch of 662 steps}
    stages.proposer_2.checkpointing.carry_over: {code: true, note: a proposer resumes the last one's whole checkpoint}
  departures:
    - The prompts are our own words. Theirs are not under an open licence.
    - The sampled tokens are trained on. Their trainer renders each reply again and encodes that.
    - The loss is the mean over a step's tokens. Theirs is a mean of micro-batch means, which depends on how the batch is split.
    - An answer that stands in neither the passage nor the search results earns no difficulty. In their code it loses only 0.125.
    - Two searches in one turn count as two. In their code they zero the tool score.
    - A passage with no valid proposal gives the solver no question. Their code keeps the row.
    - A solver's attempt counts only with answer tags, in an episode that it ends itself. Their difficulty also takes an untagged reply.
    - The limit of 2,560 tokens is for one reply. Theirs is for all of an episode's replies and search results.
    - Passages are not cut to 256 tokens. Those of wiki-18 have 100 words.
    - A search that fails is tried again and then masks its episode. Their model is shown the error, and is scored.

seed: 42
data: {shuffle: false}
grpo: {max_num_steps: 50, num_prompts_per_step: 256, num_generations_per_prompt: 5, val_at_start: false}
policy:
  model_name: Qwen/Qwen2.5-3B-Instruct
  max_grad_norm: 0.1
  generation: {max_new_tokens: 2560, temperature: 1, val_temperature: 0}
loss: {sample_unit: episode, aggregation: token-mean}
env: {plugin: search, hop_ratio: [4, 3, 2, 1]}
agent: chat
reward: success
advantage: grpo
clipping: {plugin: asymmetric, low: 0.2, high: 0.2, dual: 3.0}
kl: none
lora: none
optimizer: {plugin: adamw, lr: 1.0e-6, weight_decay: 0.01}
scheduler: {plugin: constant, warmup_steps: 3, warmup_start: 0}

stages:
  base: # the untrained solver: the first proposer's opponent, and what each solver's gain is measured from
    grpo: {max_num_steps: 0, val_at_start: true, val_at_end: false}
  proposer_1: &proposer
    from: base
    env: {role: proposer}
    reward: {plugin: difficulty, solver: base}
    advantage: {plugin: hrpo, tag: hops, group_of_one: reward}
    grpo: {num_generations_per_prompt: 1, val_at_end: false}
    checkpointing: {carry_over: true}
    scheduler: {warmup_steps: 19}
  solver_1:
    from: base
    tasks: {plugin: stage, stage: proposer_1, part: 1, parts: 5}
  proposer_2:
    <<: *proposer
    from: proposer_1
    reward: {plugin: difficulty, solver: solver_1}
    scheduler: {warmup_steps: 0}
  solver_2:
    from: solver_1
    tasks: {plugin: stage, stage: proposer_2, part: 2, parts: 5}
  proposer_3:
    <<: *proposer
    from: proposer_2
    reward: {plugin: difficulty, solver: solver_2}
    scheduler: {warmup_steps: 0}
  solver_3:
    from: solver_2
    tasks: {plugin: stage, stage: proposer_3, part: 3, parts: 5}
