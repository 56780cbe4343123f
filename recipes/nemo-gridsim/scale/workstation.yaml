# @package _global_
# A published model, on days of 8 prices.
env: {size: small, test_size: 400}
agent: {plugin: chat, describe_tools: true}
grpo: {max_num_steps: 45, val_period: 0}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  train_micro_batch_size: 32
  generation: {max_new_tokens: 64}
optimizer: {lr: 2.0e-4}
checkpointing: {keep_top_k: null, metric_name: null}
stages:
  warm_start:
    grpo: {max_num_steps: 40, num_prompts_per_step: 4}
    optimizer: {lr: 5.0e-4}
    scheduler: {warmup_steps: 5}
