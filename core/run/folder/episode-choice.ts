// Which of an evaluation's episodes are kept when there is no room for all: in `episodes/`, and again in the report.
import type { Episode } from '../../plugin/domain.js';

export interface Candidate {
  readonly template: string;
  /** Its corruptions as one name. */
  readonly condition: string | undefined;
  /** A masked episode has failed. */
  readonly failed: boolean;
  /** How it went in the evaluation that this one is compared with, if it was kept there. */
  readonly earlier?: 'failed' | 'succeeded';
}

/** Every eighth place goes to a success, so that there is something to hold the failures against. */
const SUCCESS_PERIOD = 8;

/** Equal for the same episode of two evaluations. */
export function episodeKey(task: string, { rollout, corruptions }: Pick<Episode, 'rollout' | 'corruptions'>): string {
  return JSON.stringify([task, rollout, corruptions]);
}

/**
 * The indices of at most `most` candidates, most wanted first: one of each template and each condition; then failures; among those,
 * the ones whose outcome changed, then the others that can be seen twice; and among those, of the kinds that have the fewest so far.
 */
export function chooseEpisodes(candidates: readonly Candidate[], most: number): number[] {
  const [templates, conditions] = [new Map<string, number>(), new Map<string | undefined, number>()];
  const left = new Set(candidates.keys());
  const chosen: number[] = [];
  while (chosen.length < most && left.size > 0) {
    const wantsFailure = (chosen.length + 1) % SUCCESS_PERIOD !== 0;
    let [best, least] = [-1, Infinity];
    for (const index of left) {
      const { template, condition, failed, earlier } = candidates[index]!;
      const [ofTemplate, ofCondition] = [templates.get(template) ?? 0, conditions.get(condition) ?? 0];
      const pairing = earlier === undefined ? 2 : Number(failed === (earlier === 'failed'));
      const rank = 6 * (Math.sign(ofTemplate) + Math.sign(ofCondition)) + 3 * Number(failed !== wantsFailure) + pairing;
      // The fraction is below 1, so it only breaks ties.
      const cost = rank + (ofTemplate + ofCondition) / (2 * chosen.length + 1);
      if (cost < least) [best, least] = [index, cost];
    }
    const { template, condition } = candidates[best]!;
    templates.set(template, (templates.get(template) ?? 0) + 1);
    conditions.set(condition, (conditions.get(condition) ?? 0) + 1);
    left.delete(best);
    chosen.push(best);
  }
  return chosen;
}
