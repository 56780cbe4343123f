// The weighted sum of other rewards. Each keeps its own limits on concurrency and time, and an episode that one cannot score is masked.
import mapKeys from 'lodash/mapKeys.js';
import sumBy from 'lodash/sumBy.js';
import { definePlugin, messageOf, type Episode, type Lifecycle, type Reward, type Score, type ScoreContext, type Verdict } from 'recipe-rl';
import { checkedScore, limitedScoring } from 'recipe-rl/experimental';
import { weightedSum } from 'recipe-rl/plugins/reward/shared/weighted.js';
import type { RecipeConfig, SumOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/sum.schema.json' with { type: 'json' };

interface Part extends Score {
  readonly name: string;
  readonly weight: number;
}

function combined(parts: readonly Part[], successOf: string | null, { turns }: Episode): Score {
  const { value, terms, formula } = weightedSum(parts);
  const inner = parts.map(({ name, terms }) => mapKeys(terms, (_, term) => `${name}_${term}`));
  const explanation = parts.flatMap(({ name, explanation }) => (explanation ? `${name}: ${explanation}` : [])).join('\n\n');
  const earnedAt = (index: number): number => sumBy(parts, (part) => part.weight * (part.turns?.[index] ?? 0));
  return {
    value,
    success: (parts.find(({ name }) => name === successOf) ?? parts[0]!).success,
    terms: Object.assign({ ...terms }, ...inner, terms) as Score['terms'],
    formula,
    ...(explanation && { explanation }),
    ...(parts.some((part) => part.turns) && { turns: turns.map((_, index) => earnedAt(index)) }),
  };
}

export default definePlugin({
  slot: 'reward',
  name: 'sum',
  schema,
  combines: 'terms',
  check({ terms, weights, success_of }: SumOptions, { key, error }) {
    const named = [...Object.keys(weights).map((name) => [`weights.${name}`, name]), ['success_of', success_of]];
    for (const [option, name] of named) {
      if (name == null || Object.hasOwn(terms, name)) continue;
      error([`${key}.${option}`], `${key}.${option} names no term`, `the terms are ${Object.keys(terms).join(', ')}`);
    }
  },
  create({ terms, weights, success_of }: SumOptions, { parts, config, key }): Reward & Lifecycle {
    const stopped = new AbortController();
    const scorers = Object.entries(parts!).map(([name, reward]) => {
      const chosen = terms[name] as RecipeConfig['reward'];
      const inTurn = limitedScoring(reward, chosen, config, stopped.signal);
      const weight = Object.hasOwn(weights, name) ? weights[name]! : 1;
      return async (episode: Episode, verdict: Verdict, context?: ScoreContext): Promise<Part> => {
        const warn: ScoreContext['warn'] = (topic, message) => context?.warn(`${name} ${topic}`, message);
        try {
          const given = await inTurn(async () => reward.score(episode, verdict, { ...context, warn }));
          if (typeof given?.value === 'number' && !Number.isFinite(given.value)) throw new Error(`its value was ${given.value}`);
          return { ...checkedScore(given, { plugin: `the reward ${chosen.plugin}` }, episode.turns.length), name, weight };
        } catch (error) {
          throw new Error(`${key}.terms.${name}: ${messageOf(error)}`, { cause: error });
        }
      };
    });
    return {
      concurrency: Infinity,
      timeLimit: Infinity,
      async prepare(episodes) {
        // In turn, since a part may play episodes with a model of its own.
        for (const reward of Object.values(parts!)) await reward.prepare?.(episodes);
      },
      score: async (episode, ...rest) => combined(await Promise.all(scorers.map((score) => score(episode, ...rest))), success_of, episode),
      dispose: async () => stopped.abort(new Error('the reward has been stopped')),
    };
  },
});
