// GDPO (Liu et al., 2026): each term of the reward is standardised within its group on its own, so that a term of small scale is not
// drowned by a large one. The weighted sum of those is then standardised over the whole step.
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';
import { definePlugin, InputError, type Advantage, type ScoredEpisode } from 'recipe-rl';
import { checkGroups } from 'recipe-rl/plugins/advantage/shared/check-groups.js';
import { areEqual, standardScores } from 'recipe-rl/plugins/shared/groups.js';
import type { GdpoAdvantageOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/advantage/gdpo.schema.json' with { type: 'json' };

const hasTerm = ({ score }: ScoredEpisode, name: string): boolean => Object.hasOwn(score.terms, name);

/** An episode without the term has no part in its baseline, and gets 0 from it. */
function termScores(episodes: readonly ScoredEpisode[], name: string, epsilon: number): Map<ScoredEpisode, number> {
  const having = episodes.filter((episode) => hasTerm(episode, name));
  const scores = standardScores(having, ({ score }) => score.terms[name]!, ({ group }) => group, { normalize: true, epsilon });
  return new Map(having.map((episode, index) => [episode, scores[index]!]));
}

/** The mean and the sample variance, with each value counted `counts` times. */
function moments(values: readonly number[], counts: readonly number[]): { mean: number; variance: number } {
  const total = sum(counts);
  const mean = sum(values.map((value, index) => counts[index]! * value)) / total;
  return { mean, variance: sum(values.map((value, index) => counts[index]! * (value - mean) ** 2)) / (total - 1) };
}

export default definePlugin({
  slot: 'advantage',
  name: 'gdpo',
  schema,
  check: (_options: GdpoAdvantageOptions, context) => checkGroups(context),
  create({ weights, epsilon, whiten_over }: GdpoAdvantageOptions, { config }): Advantage {
    const seen = new Set<string>();
    return {
      estimate(episodes) {
        for (const { score } of episodes) for (const name of Object.keys(score.terms)) seen.add(name);
        const unknown = Object.keys(weights).filter((name) => !seen.has(name));
        if (unknown.length > 0 && episodes.length > 0) {
          const finding = `advantage gdpo has a weight for ${unknown.join(', ')}, but reward ${config.reward.plugin} gave no such term`;
          throw new InputError(`${finding}\n  its terms are: ${[...seen].join(', ') || 'none'}`);
        }
        const terms = Object.entries(weights).map(([name, weight]) => ({ weight, scores: termScores(episodes, name, epsilon) }));
        const sums = episodes.map((episode) => sumBy(terms, ({ weight, scores }) => weight * (scores.get(episode) ?? 0)));
        if (whiten_over === 'none') return sums;
        if (areEqual(sums)) return sums.map(() => 0);
        const counts = episodes.map(({ turns }) => (whiten_over === 'tokens' ? sumBy(turns, ({ reply }) => reply.tokens.length) : 1));
        const { mean, variance } = moments(sums, counts);
        // Each group's sums add up to 0, and so do all episodes'. A mean of rounding errors would give flat groups an advantage.
        if (whiten_over === 'episodes') return sums.map((value) => value / (Math.sqrt(variance) + epsilon));
        return sums.map((value) => (value - mean) / Math.sqrt(variance + 1e-8));
      },
    };
  },
});
