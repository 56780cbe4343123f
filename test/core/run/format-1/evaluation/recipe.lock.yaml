recipe: 1
lock:
  format: 1
  name: counter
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
          count: 8
          sha256: e7eff3362720318f6d0eba9d5b62d4fe0f5b41cad9ce01a6fa0e6a9cddbbf4f2
        test:
          count: 24
          sha256: "7ec55d27cd95ed3b50f48d2c7009293ca78453ea594665815745ddaf25c26b1a"
      plugins:
        env/counter: "sha256:ca7e532a0499"
        agent/words: "sha256:b728255f84c1"
        tasks/env: "sha256:3d3b112d4e8a"
        reward/success: "sha256:8dab776b1cc0"
        model/llama: "sha256:7a9be7b823bd"
        batch/replay: "sha256:657161c71e59"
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
        guard/truncation: "sha256:425acfeac35a"
        guard/no_signal: "sha256:1f177ecf279c"
        guard/logprob_gap: "sha256:416e0b62263d"
        guard/collapse: "sha256:098a0af8e8f6"
  evaluated: /runs/run/checkpoints/step-1
grpo:
  max_num_steps: 1
  num_prompts_per_step: 2
  num_generations_per_prompt: 2
  num_passes: 1
  max_rollout_turns: null
  stuck_limit: 0
  loop_limit: 0
  val_at_start: true
  val_at_end: true
  val_period: 0
  val_num_generations_per_prompt: 1
  env_timeout: 300
  check_screens: true
  env_attempts: 3
  max_masked_fraction: 0.5
policy:
  model_name: "bundled:tiny-llama"
  from_scratch: false
  generation:
    max_new_tokens: 6
    temperature: 1
    top_p: 1
    top_k: null
    stop_strings: null
    val_max_new_tokens: null
    val_temperature: null
    val_top_p: null
  revision: null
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
  plugin: counter
agent:
  plugin: words
optimizer:
  plugin: adamw
  lr: 0.003
  betas:
    - 0.9
    - 0.999
  eps: 1.0e-08
  weight_decay: 0.01
  exempt_norms_and_biases: false
backend:
  plugin: onnx
  device: cpu
  threads: 1
  workers: 1
  timeout: 1800
  memory_gb: null
  gpu_memory_gb: null
run:
  keep_eval_episodes: 2
  dir: null
  keep_train_episodes: 8
  keep_episodes_mb: 1000
lora:
  plugin: standard
  rank: 1
  target_modules:
    - q_proj
  alpha: 32
  init: uniform
  dropout: 0
  rslora: false
  restore_from: null
batch:
  replay:
    capacity: 8
    keep_above: 0.1
    mean_below: 0.2
    std_below: 0.05
paper:
  reports: {}
  sources: {}
  departures: []
vars: {}
seed: 42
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
reward:
  plugin: success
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
sampler:
  plugin: local
scheduler:
  plugin: constant
  warmup_steps: 0
  warmup_start: null
executor:
  plugin: local
logger: {}
guard:
  truncation:
    share: 0.5
  no_signal:
    steps: 3
    episodes: 1000
  logprob_gap:
    limit: 0.25
  collapse:
    window: 10
    kl: 2
    factor: 5
