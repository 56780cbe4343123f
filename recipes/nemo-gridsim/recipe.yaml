# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop

paper:
  title: NeMo RL GRPO on GridSim v1
  url: https://github.com/earakely-scale/agentenv-gridsim-plugin
  reports: {mean_reward: {before: 0.569, after: 0.614}} # of the authors' TRL run with these settings, from the warm start
  sources: # `code` is grpo_gridsim.yaml, and for the env, GridSim's source. They describe the stage `grpo`.
    seed: {code: 42}
    policy.model_name: {code: Qwen/Qwen3-4B, note: 'the YAML names qwen3-4b-gridsim-sft, which is this model after the warm start'}
    policy.tokenizer.chat_template_kwargs.enable_thinking: {code: false}
    env.plugin: {code: gridsim, note: served there by NeMo Gym}
    env.size: {code: full}
    env.train_size: {code: 2000}
    env.test_size: {code: 200}
    agent.plugin: {code: chat, note: NeMo Gym's simple_agent with vLLM's hermes parser}
    reward.plugin: {code: score}
    objective.plugin: {code: grpo}
    data.shuffle: {code: true}
    grpo.max_num_steps: {code: 40}
    grpo.num_prompts_per_step: {code: 4}
    grpo.num_generations_per_prompt: {code: 8}
    grpo.num_passes: {code: 1}
    grpo.max_rollout_turns: {code: 4, note: "simple_agent.max_steps; Gym rollouts ignore the YAML's max_rollout_turns of 1"}
    grpo.val_at_start: {code: true}
    grpo.val_period: {code: 20}
    grpo.val_at_end: {code: true}
    advantage.plugin: {code: grpo}
    advantage.normalize: {code: false}
    advantage.leave_one_out: {code: false}
    policy.train_global_batch_size: {code: 32}
    policy.max_grad_norm: {code: 1.0}
    policy.max_total_sequence_length: {code: 3072}
    policy.generation.max_new_tokens: {code: 1024}
    policy.generation.temperature: {code: 1.1}
    policy.generation.val_temperature: {code: 1.1}
    policy.generation.top_p: {code: 1.0}
    policy.generation.top_k: {code: null}
    loss.sample_unit: {code: episode}
    loss.aggregation: {code: token-mean, note: token_level_loss}
    loss.entropy_coef: {code: 0}
    clipping.plugin: {code: asymmetric}
    clipping.low: {code: 0.2}
    clipping.high: {code: 0.28}
    clipping.dual: {code: null}
    kl.plugin: {code: none, note: reference_policy_kl_penalty is 0}
    lora.plugin: {code: standard}
    lora.rank: {code: 32}
    lora.alpha: {code: 64}
    lora.init: {code: xavier}
    optimizer.plugin: {code: adamw}
    optimizer.lr: {code: 2.0e-5, note: "megatron_cfg's 5e-6 is not read"}
    optimizer.betas: {code: [0.9, 0.999]}
    optimizer.eps: {code: 1.0e-8}
    optimizer.weight_decay: {code: 0.0}
    scheduler.plugin: {code: cosine}
    scheduler.warmup_steps: {code: 3}
    scheduler.warmup_start: {code: 0.01}
    scheduler.min_factor: {code: 0}
    checkpointing.save_period: {code: 10}
    checkpointing.keep_top_k: {code: 2}
    checkpointing.metric_name: {code: 'val:mean_reward', note: "NeMo RL's val:accuracy is the mean reward"}
  departures:
    - Prices and batteries are synthetic, unless env.train_file and env.test_file are given, so rewards do not compare with GridSim's.
    - Days on which a greedy rule is nearly optimal are all kept. GridSim drops 80% of them.
    - The prompt and the demonstrations' reasons are in our own words, and the prompt names no date or place.
    - A valid submission ends the episode. NeMo Gym calls the model once more, and trains on that closing message too.
    - In a schedule, 2.0 counts as the integer 2. GridSim refuses it.
    - GRPO continues the warm start's adapter. The source merges that adapter and starts a new one.
    - The source keeps the checkpoints that do best on the days that it reports. Test days choose none here.
    - Arithmetic is float32, not bfloat16.

seed: 42
grpo: {max_num_steps: 40, num_prompts_per_step: 4, num_generations_per_prompt: 8, max_rollout_turns: 4, val_period: 20}
policy:
  model_name: Qwen/Qwen3-4B
  tokenizer: {chat_template_kwargs: {enable_thinking: false}}
  train_global_batch_size: 32
  max_grad_norm: 1.0
  max_total_sequence_length: 3072
  generation: {max_new_tokens: 1024, temperature: 1.1, val_temperature: 1.1}
loss: {sample_unit: episode, aggregation: token-mean}
env: {plugin: gridsim, size: full, train_size: 2000, test_size: 200}
agent: chat
reward: score
advantage: {plugin: grpo, normalize: false}
clipping: {plugin: asymmetric, low: 0.2, high: 0.28}
kl: none
lora: {plugin: standard, rank: 32, alpha: 64, init: xavier}
optimizer: {plugin: adamw, lr: 2.0e-5, weight_decay: 0.0}
scheduler: {plugin: cosine, warmup_steps: 3, warmup_start: 0.01}
checkpointing: {save_period: 10, keep_top_k: 2, metric_name: 'val:mean_reward'}

stages:
  warm_start: # GridSim's results/train/agentenv-4b/scripts/sft.py: one epoch in batches of 8, with a tenth of it as warm-up
    objective: sft
    grpo: {max_num_steps: 250, num_prompts_per_step: 8, val_at_start: false, val_period: 0, val_at_end: false}
    policy: {train_global_batch_size: null, max_total_sequence_length: 2048, generation: {temperature: 1.0}}
    optimizer: {lr: 1.0e-4}
    scheduler: {warmup_steps: 25, warmup_start: 0}
    checkpointing: {save_period: 0, keep_top_k: null, metric_name: null}
  grpo: {}
