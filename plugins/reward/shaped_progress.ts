// MobileGym's reward: the share of a task's checks that pass, times a factor for each way in which the episode ended badly.
import { definePlugin, type Episode, type Score, type Verdict } from 'recipe-rl';
import type { ShapedProgressOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/shaped_progress.schema.json' with { type: 'json' };

type Check = { readonly field: string; readonly passed: boolean };

const SUBMITTED = 'answer_sheet.submitted';

/** Submitting an answer sheet is a check of its own, which earns nothing when an answer on the sheet is wrong. */
function earnedProgress({ progress, facts }: Verdict): number {
  const checks = (facts?.checks ?? []) as readonly Check[];
  const others = checks.filter(({ field }) => field !== SUBMITTED);
  const submitted = checks.some(({ field, passed }) => field === SUBMITTED && passed);
  const wrong = others.some(({ field, passed }) => field.startsWith('answer_sheet.') && !passed);
  return submitted && wrong ? others.filter(({ passed }) => passed).length / others.length : progress;
}

export default definePlugin({
  slot: 'reward',
  name: 'shaped_progress',
  schema,
  create: (factors: ShapedProgressOptions) => ({
    score({ ending }: Episode, verdict: Verdict): Score {
      const { goal, sideEffects } = verdict;
      const clean = sideEffects.length === 0;
      const ranOut = ending === 'step_limit' || ending === 'loop';
      const terms: Record<string, number> = { progress: earnedProgress(verdict) };
      if (goal && !clean) terms.side_effect = factors.side_effect;
      if (goal && ranOut) terms.overdue = factors.overdue;
      if (!goal && !ranOut) terms.early_stop = factors.early_stop;
      // MobileGym reads a reply without an action, a cut one included, as giving up.
      if (goal && !ranOut && ending !== 'done') terms.abort = factors.abort;
      const value = Object.values(terms).reduce((product, term) => product * term);
      return { value, success: goal && clean && ending === 'done', terms, formula: Object.keys(terms).join(' × ') };
    },
  }),
});
