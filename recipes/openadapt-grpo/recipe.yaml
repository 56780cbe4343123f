# yaml-language-server: $schema=../../schemas/recipe.schema.json
recipe: 1
defaults:
  - _self_
  - scale: laptop

paper:
  title: OpenAdapt, GRPO on Windows Agent Arena
  url: https://github.com/OpenAdaptAI/openadapt-ml
  sources: # a code base, not a paper: training/grpo/config.py at commit 199856f, and trainer.py at 04e6e9f
    policy.model_name: {code: Qwen/Qwen2.5-VL-7B-Instruct}
    env.plugin: {code: waa}
    agent.plugin: {code: thought_action}
    agent.syntax: {code: call}
    data.shuffle: {code: false, note: tasks rotate in order}
    reward.plugin: {code: pass_mark}
    reward.mark: {code: 0.5}
    advantage.plugin: {code: grpo}
    advantage.normalize: {code: true}
    advantage.leave_one_out: {code: false}
    advantage.std: {code: population}
    advantage.epsilon: {code: 1.0e-8}
    lora.plugin: {code: standard}
    lora.rank: {code: 16}
    lora.alpha: {code: 32}
    lora.target_modules: {code: [q_proj, k_proj, v_proj, o_proj]}
    grpo.max_num_steps: {code: 1000}
    grpo.num_prompts_per_step: {code: 1}
    grpo.num_generations_per_prompt: {code: 8}
    grpo.num_passes: {code: 1}
    grpo.max_rollout_turns: {code: 15}
    grpo.stuck_limit: {code: 3}
    policy.train_global_batch_size: {code: null, note: one update a step}
    policy.max_grad_norm: {code: 1.0}
    policy.generation.max_new_tokens: {code: 2048, note: 'it was 100 before pull request 62, which cut every reply short'}
    policy.generation.temperature: {code: 0.7}
    loss.sample_unit: {code: turn}
    loss.aggregation: {code: episode-mean-turn-mean-token-sum}
    loss.drop_zero_advantage: {code: true}
    loss.entropy_coef: {code: 0}
    clipping.plugin: {code: symmetric, note: 'the ratio is always 1, so it never engages'}
    clipping.epsilon: {code: 0.2}
    kl.plugin: {code: none}
    optimizer.plugin: {code: adamw}
    optimizer.lr: {code: 5.0e-6}
    optimizer.weight_decay: {code: 0.01, note: PyTorch's default}
    scheduler.plugin: {code: constant}
  departures:
    - An action is trained on the screenshot that it answered. The code pairs it with the one that followed it.
    - Supervised training and GRPO have one prompt, with the actions so far. In the code only supervised training has them, and the total of steps.
    - A reply that is cut short or does not parse ends the episode under its own name, not as done. Its last state is judged, as in the code.
    - The parser also reads blanks around =, the other quote inside typed text, and a thought that holds the word "action:".
    - The loss covers the sampled tokens, the last included, at the sampling temperature. The code tokenizes the text again and scores it at 1.
    - Sampling is from the whole distribution. The code leaves the checkpoint's own top-k, top-p and repetition penalty on.
    - Clicks reach the screen's edge, and every set-up step runs. The code stays 5 pixels inside, and skips three kinds of step.
    - An episode whose set-up, action or judge fails is masked, not scored 0.
    - The reward is the judge's alone. The code can also credit milestones, which a hosted model judges.
    - The frozen weights are rounded to 16 evenly spaced values, not to NF4's, and arithmetic is float32.
    - The prompt has the code's structure in our own words.

seed: 1
grpo: {max_num_steps: 1000, num_prompts_per_step: 1, num_generations_per_prompt: 8, max_rollout_turns: 15, stuck_limit: 3}
data: {shuffle: false}
policy:
  model_name: Qwen/Qwen2.5-VL-7B-Instruct
  generation: {max_new_tokens: 2048, temperature: 0.7}
loss: {sample_unit: turn, aggregation: episode-mean-turn-mean-token-sum, drop_zero_advantage: true}
env: {plugin: waa}
agent: thought_action
reward: {plugin: pass_mark, mark: 0.5}
advantage: {plugin: grpo, std: population, epsilon: 1.0e-8}
clipping: {plugin: symmetric, epsilon: 0.2}
kl: none
lora: {plugin: standard, rank: 16, alpha: 32, target_modules: [q_proj, k_proj, v_proj, o_proj]}
optimizer: {plugin: adamw, lr: 5.0e-6, weight_decay: 0.01}
