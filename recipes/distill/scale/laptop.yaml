# @package _global_
# The teacher is the bundled model after supervised training. The student starts from the bundled model again, and sees no demonstration.
env: {plugin: gridsim, size: small, train_size: 16000, test_size: 1000}
reward: score # only measured
grpo: {max_num_steps: 500, num_prompts_per_step: 32}
policy:
  model_name: bundled:gridsim-base
  train_micro_batch_size: 32
  generation: {max_new_tokens: 16}
lora: none
checkpointing: {metric_name: 'val:mean_reward'}
stages:
  expert:
    objective: sft
    grpo: {val_at_start: false}
    optimizer: {lr: 3.0e-3}
    scheduler: {warmup_steps: 50}
  student:
    from: bundled:gridsim-base
    objective: {plugin: distill, teacher: expert}
    optimizer: {lr: 1.0e-3}
