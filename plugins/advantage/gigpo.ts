// GiGPO (Feng et al., 2025): a turn's advantage is its episode's, plus how its discounted return compares with those of the group's other
// turns that saw the same observation.
import { createHash } from 'node:crypto';
import sum from 'lodash/sum.js';
import { definePlugin, type Advantage, type Observation, type ScoredEpisode } from 'recipe-rl';
import { checkGroups } from 'recipe-rl/plugins/advantage/shared/check-groups.js';
import { standardScores } from 'recipe-rl/plugins/shared/groups.js';
import type { GigpoAdvantageOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/advantage/gigpo.schema.json' with { type: 'json' };

/** Equal for equal observations, whatever the order of their fields. A picture counts by the hash of its pixels. */
function anchorOf({ screenshot, messages, ...rest }: Observation): string {
  const chat = messages?.map(({ content, ...message }) => ({
    ...message,
    content: typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : [part.image.hash])),
  }));
  const sorted = (_: string, value: unknown): unknown =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash('sha256').update(JSON.stringify([screenshot?.hash, chat, rest], sorted)).digest('base64');
}

/** G_t = r_t + γ·G_(t+1). The last turn gets whatever of the score no turn has earned. */
function discountedReturns({ turns, score }: ScoredEpisode, gamma: number): number[] {
  const returns = turns.map((_, turn) => score.turns?.[turn] ?? 0);
  returns[returns.length - 1]! += score.value - sum(returns);
  for (let turn = returns.length - 2; turn >= 0; turn--) returns[turn]! += gamma * returns[turn + 1]!;
  return returns;
}

export default definePlugin({
  slot: 'advantage',
  name: 'gigpo',
  schema,
  check({ normalize }: GigpoAdvantageOptions, context) {
    const { key, noEffect } = context;
    if (!normalize) noEffect([`${key}.epsilon`], [`${key}.normalize`], `${key}.normalize is false, so nothing is divided`);
    checkGroups(context);
  },
  create: ({ gamma, step_weight, baseline_over, invalid_penalty, ...scaling }: GigpoAdvantageOptions): Advantage => ({
    estimate(episodes) {
      const rows = episodes.flatMap((episode, index) => {
        const { group, score } = episode;
        const returns = discountedReturns(episode, gamma);
        return episode.turns.map(({ observation, action }, turn) => {
          const penalty = action ? 0 : invalid_penalty;
          const anchor = `${group} ${anchorOf(observation)}`;
          return { index, group, anchor, total: score.value - penalty, ahead: returns[turn]! - penalty };
        });
      });
      const overTurns = standardScores(rows, ({ total }) => total, ({ group }) => group, scaling);
      const totalOf = ({ score, turns }: ScoredEpisode): number => score.value - (turns.at(-1)?.action ? 0 : invalid_penalty);
      const overEpisodes = standardScores(episodes, totalOf, ({ group }) => group, scaling);
      const ofSteps = standardScores(rows, ({ ahead }) => ahead, ({ anchor }) => anchor, scaling);
      const advantages = episodes.map((): number[] => []);
      for (const [row, { index }] of rows.entries()) {
        advantages[index]!.push((baseline_over === 'turns' ? overTurns[row]! : overEpisodes[index]!) + step_weight * ofSteps[row]!);
      }
      return advantages;
    },
  }),
});
