// Which of a stage's checkpoints are kept, and which is the best: `checkpointing.keep_top_k` and `metric_name`.
import maxBy from 'lodash/maxBy.js';
import orderBy from 'lodash/orderBy.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import type { Evaluation } from '../../train/figures.js';
import type { Headline, StageSummary } from '../folder/summary.js';
import { pathInRun, removeCheckpoint, type Checkpoint } from './checkpoint.js';

/** Undefined unless `metric` is a `val:` figure and the evaluation is of validation tasks: test tasks choose nothing. */
export function validationValue(evaluation: Evaluation, metric: string | null): number | undefined {
  if (evaluation.split !== 'validation' || !metric?.startsWith('val:')) return undefined;
  return evaluation[metric.slice('val:'.length) as Headline] ?? undefined;
}

/** Undefined where `metric` was not measured at the checkpoint's step, or not in the way that it is now. */
function valueOf({ record }: Checkpoint, metric: string | null, { eval: { periodic } }: StageSummary): number | undefined {
  const name = metric?.startsWith('train:') ? metric.slice('train:'.length) : undefined;
  if (name !== undefined) return record.metrics && Object.hasOwn(record.metrics, name) ? record.metrics[name] : undefined;
  const latest = periodic.findLast(({ split }) => split === 'validation');
  const evaluation = periodic.find(({ step, protocol }) => step === record.step && protocol === latest?.protocol);
  return evaluation && validationValue(evaluation, metric);
}

/** Of a stage that is under way: an earlier checkpoint at a higher training reward than the last, to go back to after a collapse. */
export function fallbackOf(checkpoints: readonly Checkpoint[]): Checkpoint | undefined {
  const rewardOf = ({ record }: Checkpoint): number => record.metrics?.['reward_mean'] ?? -Infinity;
  const highest = maxBy(checkpoints.toReversed(), rewardOf);
  return checkpoints.at(-1)?.record.recovery && highest !== checkpoints.at(-1) ? highest : undefined;
}

/**
 * Removes those of a stage's checkpoints that are not to be kept, names the last and the best in its summary, and gives the rest.
 * The last always stays: resuming and later stages need it. As in NeMo RL, a tie goes to the later, and no value ranks lowest.
 */
export function retain(checkpoints: readonly Checkpoint[], settings: RecipeConfig['checkpointing'], summary: StageSummary): Checkpoint[] {
  const { keep_top_k: most, metric_name: metric, higher_is_better: higher } = settings;
  const last = checkpoints.at(-1);
  const rated = checkpoints.map((each) => ({ each, value: valueOf(each, metric, summary) }));
  const merit = ({ value }: { value?: number }): number => (value === undefined ? -Infinity : higher ? value : -value);
  const ranked = orderBy(rated, [merit, ({ each }) => each.record.step], ['desc', 'desc']);
  const [best] = ranked;
  const regular = ranked.filter((entry) => !entry.each.record.recovery || (entry === best && best.value !== undefined));
  // The first release kept checkpoints for their figures on the test tasks. Those rank nothing now, which is no reason to delete them.
  const released = checkpoints.filter(({ record }) =>
    summary.eval.periodic.some(({ step, protocol }) => step === record.step && !protocol),
  );
  const kept = new Set([last, fallbackOf(checkpoints), ...released, ...regular.slice(0, most ?? Infinity).map(({ each }) => each)]);
  for (const checkpoint of checkpoints) if (!kept.has(checkpoint)) removeCheckpoint(checkpoint.dir);

  summary.checkpoint = last ? pathInRun(last) : null;
  summary.best = best?.value === undefined ? null : { checkpoint: pathInRun(best.each), metric: metric!, value: best.value };
  return checkpoints.filter((checkpoint) => kept.has(checkpoint));
}
