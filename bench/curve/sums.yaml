# Our side of the learning curves. peer.py takes TRL's settings from this file too.
recipe: 1
env: {plugin: dataset, train_file: '???', test_file: '???'}
agent: chat
reward: {plugin: python, file: '${recipe.dir:}/rewards.py', functions: [correct], conversational: true}
guard: {truncation: null} # both sides score a cut reply as it is
data: {shuffle: false}
grpo: {max_num_steps: 25, num_prompts_per_step: 4, num_generations_per_prompt: 8}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  max_total_sequence_length: 64
  train_micro_batch_size: 32
  max_grad_norm: 1.0
  generation: {max_new_tokens: 10, temperature: 1.0, val_temperature: 1.0}
advantage: {plugin: grpo, epsilon: 1.0e-4}
loss: {aggregation: token-mean}
kl: none
lora: {plugin: standard, rank: 16, alpha: 32, target_modules: [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj]}
optimizer: {plugin: adamw, lr: 1.0e-4, weight_decay: 0}
scheduler: constant
