// What an estimator that compares the rollouts of one task asks of a recipe.
import type { CheckContext } from 'recipe-rl';

export function checkGroups({ config, error, warn }: CheckContext, allowsOne: boolean = false): void {
  if (config.grpo.num_generations_per_prompt === 1 && !allowsOne) {
    error(
      ['grpo.num_generations_per_prompt'],
      'grpo.num_generations_per_prompt is 1: in a group of one, a rollout has no other to be compared with, so every advantage is 0',
      'set it to at least 2; 8 is usual',
    );
  }
  if (config.policy.generation.top_k === 1) {
    const message = "policy.generation.top_k is 1, so a group's rollouts are all greedy, and differ only if the env does";
    warn(['policy.generation.top_k'], message, 'for greedy evaluation alone, set policy.generation.val_temperature=0');
  }
}
