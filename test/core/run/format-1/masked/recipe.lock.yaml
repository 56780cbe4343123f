recipe: 1
lock:
  format: 1
  name: r
  versions:
    recipe-rl: "0.1.0"
    node: "20.20.2"
    onnxruntime-node: "1.31.1"
    "@huggingface/tokenizers": "0.2.0"
    "@huggingface/jinja": "0.5.13"
    puppeteer-core: "24.43.1"
    sharp: "0.35.6"
  platform: linux-x64
  stages:
    train:
      model:
        name: "bundled:tiny-llama"
        sha256: cd8debd05e51f72655d2954fe1cfbd1f549af5184c2d20c7351f3881869cbf67
      tasks:
        train:
          count: 2
          sha256: d17bbfe1d931b2b570bab9f040dba933e5c605360f8dfd81014f5a62da8b52fc
        test:
          count: 5
          sha256: "14849e60ec31e8817c817f46d3bac9a5f91c026fe01cc506852aa3246b1e0fbd"
      plugins:
        env/dataset: "sha256:b9711136ceb0"
        agent/chat: "sha256:0a36b4eb1f8b"
        tasks/env: "sha256:3d3b112d4e8a"
        reward/function: "sha256:e387eab87a1d"
        model/llama: "sha256:7a9be7b823bd"
        advantage/grpo: "sha256:c0e8b3605890"
        clipping/asymmetric: "sha256:a6287e8ec3c6"
        kl/none: "sha256:b46fcd689f08"
        objective/grpo: "sha256:f6f076bac42a"
        lora/standard: "sha256:0e155b315f66"
        optimizer/adamw: "sha256:06578f5161d2"
        scheduler/constant: "sha256:9efe8979638a"
        backend/onnx: "sha256:443ca9b6d051"
        sampler/local: "sha256:00a3d252a5e5"
        executor/local: "sha256:d3a63129b65a"
        reward.file: "sha256:c8914afcbbc8"
seed: 1
grpo:
  max_num_steps: 2
  num_prompts_per_step: 2
  num_generations_per_prompt: 4
  val_period: 1
  num_passes: 1
  max_rollout_turns: null
  stuck_limit: 0
  loop_limit: 0
  val_at_start: true
  val_at_end: true
  val_num_generations_per_prompt: 1
  env_timeout: 300
  check_screens: true
  env_attempts: 3
  max_masked_fraction: 0.5
policy:
  model_name: "bundled:tiny-llama"
  generation:
    max_new_tokens: 4
    temperature: 1
    top_p: 1
    top_k: null
    stop_strings: null
    val_max_new_tokens: null
    val_temperature: null
    val_top_p: null
  revision: null
  from_scratch: false
  train_global_batch_size: null
  train_micro_batch_size: 16
  generation_batch_size: null
  precision: float32
  quantization: none
  chunking: auto
  activation_checkpointing: auto
  max_grad_norm: 1
  max_skipped_updates: 3
  max_total_sequence_length: null
  tokenizer:
    chat_template_kwargs: {}
env:
  plugin: dataset
  train_file: train.csv
  prompt_field: question
  test_fraction: 0.3
  test_file: test.csv
  template: null
  answer_field: answer
  answer_pattern: null
  image_field: null
  tag_fields: []
agent:
  plugin: chat
  system_prompt: null
reward:
  plugin: function
  file: reward.mjs
  name: default
  success_from: 1
  timeout: 60
lora:
  plugin: standard
  rank: 16
  alpha: 32
  target_modules:
    - q_proj
    - k_proj
    - v_proj
    - o_proj
    - gate_proj
    - up_proj
    - down_proj
  init: uniform
  dropout: 0
  rslora: false
  restore_from: null
optimizer:
  plugin: adamw
  lr: 0.001
  betas:
    - 0.9
    - 0.999
  eps: 1.0e-08
  weight_decay: 0.01
  exempt_norms_and_biases: false
guard: {}
run:
  dir: null
  keep_train_episodes: 8
  keep_eval_episodes: 64
  keep_episodes_mb: 1000
paper:
  reports: {}
  sources: {}
  departures: []
vars: {}
data:
  shuffle: true
  corruption:
    draw: all
    clean_share: 0
    train: null
    test: null
loss:
  sample_unit: turn
  aggregation: token-mean
  normalize_over: update
  drop_zero_advantage: false
  entropy_coef: 0
checkpointing:
  carry_over: false
  save_period: 0
  dtype: float32
  keep_top_k: null
  metric_name: "val:success_rate"
  higher_is_better: true
  recovery_minutes: 10
  checkpoint_must_save_by: null
tasks:
  plugin: env
corruption: {}
batch: {}
advantage:
  plugin: grpo
  normalize: true
  epsilon: 1.0e-06
  leave_one_out: false
  std: sample
  std_over: group
  group_of_one: zero
objective:
  plugin: grpo
  log_ratio_clamp: null
clipping:
  plugin: asymmetric
  low: 0.2
  high: 0.2
  dual: null
kl:
  plugin: none
model:
  plugin: auto
backend:
  plugin: onnx
  device: auto
  threads: 0
  workers: 1
  timeout: 1800
  memory_gb: null
  gpu_memory_gb: null
sampler:
  plugin: local
scheduler:
  plugin: constant
  warmup_steps: 0
  warmup_start: null
executor:
  plugin: local
logger: {}
