// Experience replay: where a whole group fails, an earlier success at the same task takes the place of its first episode.
import groupBy from 'lodash/groupBy.js';
import mean from 'lodash/mean.js';
import { definePlugin, type ScoredEpisode } from 'recipe-rl';
import { variance } from 'recipe-rl/plugins/shared/groups.js';
import type { ReplayOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/batch/replay.schema.json' with { type: 'json' };
import { ReplayBuffer } from './buffer.js';

/** What the episode achieved, before any penalty for the form of its replies. */
function scoreOf({ score }: ScoredEpisode): number {
  return score.terms.score ?? score.value;
}

function hasFailed(group: readonly ScoredEpisode[], options: ReplayOptions): boolean {
  const scores = group.map(scoreOf);
  return mean(scores) < options.mean_below && Math.sqrt(variance(scores, 0)) < options.std_below;
}

export default definePlugin({
  slot: 'batch',
  name: 'replay',
  schema,
  create(options: ReplayOptions) {
    const buffer = new ReplayBuffer(options.capacity);
    return {
      revise(episodes, { random }) {
        const replacements = new Map<ScoredEpisode, ScoredEpisode>();
        for (const members of Object.values(groupBy(episodes, 'group'))) {
          const first = members[0]!;
          const { id, task, group, rollout } = first;
          const stored = hasFailed(members, options) && buffer.draw(task.id, random);
          if (stored) replacements.set(first, { ...stored, id: `${id}/replayed`, group, rollout, replayed: true });
        }
        // Afterwards, so that no episode is replayed in the step that played it.
        for (const episode of episodes) if (!episode.excluded && scoreOf(episode) > options.keep_above) buffer.add(episode);
        return episodes.map((episode) => replacements.get(episode) ?? episode);
      },
      save: (dir) => buffer.save(dir),
      restore: (dir) => buffer.restore(dir),
    };
  },
});
