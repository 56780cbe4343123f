// A control: another estimator's advantages, shuffled within each group, so that they say nothing of which episode was better.
import { definePlugin, type Advantage, type EpisodeAdvantage, type ScoredEpisode } from 'recipe-rl';
import { mapGroups, ownGroup } from 'recipe-rl/plugins/shared/groups.js';
import schema from 'recipe-rl/schemas/advantage/shuffled.schema.json' with { type: 'json' };

/** One for each turn, or with `byToken` for each of its tokens. */
function spread(advantage: EpisodeAdvantage, { turns }: ScoredEpisode, byToken: boolean): (readonly number[])[] {
  return turns.map(({ reply }, turn) => {
    const own = typeof advantage === 'number' ? advantage : advantage[turn]!;
    return typeof own === 'number' ? new Array<number>(byToken ? reply.tokens.length : 1).fill(own) : own;
  });
}

export default definePlugin({
  slot: 'advantage',
  name: 'shuffled',
  schema,
  wraps: 'estimator',
  create(_options, { wrapped }): Advantage {
    const groupOf = wrapped!.groupOf?.bind(wrapped);
    return {
      groupOf,
      estimate(episodes, random) {
        const given = wrapped!.estimate(episodes, random);
        const shuffled = (owners: readonly ScoredEpisode[], values: readonly number[]): number[] =>
          mapGroups(owners, values, (group) => random.shuffled(group), groupOf ?? ownGroup);
        if (given.every((advantage) => typeof advantage === 'number')) return shuffled(episodes, given);

        // Episodes differ in length, so it is their turns or tokens that change places.
        const byToken = given.flat().some(Array.isArray);
        const all = episodes.map((episode, index) => spread(given[index]!, episode, byToken));
        const values = shuffled(episodes.flatMap((episode, index) => all[index]!.flat().map(() => episode)), all.flat(2));
        let next = 0;
        return all.map((turns) => turns.map((own) => (byToken ? own.map(() => values[next++]!) : values[next++]!)));
      },
    };
  },
});
