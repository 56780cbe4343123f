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
      tasks:
        train:
          count: 8
          sha256: e7eff3362720318f6d0eba9d5b62d4fe0f5b41cad9ce01a6fa0e6a9cddbbf4f2
        test:
          count: 24
          sha256: "7ec55d27cd95ed3b50f48d2c7009293ca78453ea594665815745ddaf25c26b1a"
grpo:
  max_num_steps: 1
  num_prompts_per_step: 1
  num_generations_per_prompt: 2
  num_passes: 1
  max_rollout_turns: null
  loop_limit: 0
  val_at_start: true
  val_at_end: true
  val_period: 0
  env_attempts: 3
  max_masked_fraction: 0.5
policy:
  model_name: "bundled:tiny-llama"
  from_scratch: true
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
backend:
  plugin: onnx
  device: cpu
  threads: 1
kl:
  plugin: k3
  coef: 0.001
  input_clamp: null
  output_clamp: null
run:
  dir: null
  keep_train_episodes: 8
  keep_eval_episodes: 64
paper:
  reports: {}
  sources: {}
  departures: []
vars: {}
seed: 42
data:
  shuffle: true
loss:
  sample_unit: turn
  aggregation: token-mean
  normalize_over: update
  entropy_coef: 0
checkpointing:
  save_period: 0
  dtype: float32
tasks:
  plugin: env
corruption: {}
reward:
  plugin: success
advantage:
  plugin: grpo
  normalize: true
  epsilon: 1.0e-06
objective:
  plugin: grpo
clipping:
  plugin: asymmetric
  low: 0.2
  high: 0.2
  dual: null
lora:
  plugin: none
model:
  plugin: auto
sampler:
  plugin: local
scheduler:
  plugin: constant
