import type { RecipeConfig } from '../../schemas/options.js';
import type { Headline, StageEvaluations } from './summary.js';

/** Mean reward leads where the recipe ranks checkpoints by it, and where rewards vary though no episode is a success. */
export function headlineOf(
  metric: RecipeConfig['checkpointing']['metric_name'] | undefined,
  { before, after }: StageEvaluations,
): Headline {
  const made = [before, after].flatMap((evaluation) => evaluation ?? []);
  const onlyRewards = made.every(({ success_rate: rate }) => !rate) && made.some(({ reward_range: seen }) => seen && seen[0] < seen[1]);
  return metric === 'val:mean_reward' || onlyRewards ? 'mean_reward' : 'success_rate';
}
