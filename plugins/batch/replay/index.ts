import groupBy from 'lodash/groupBy.js';
import mean from 'lodash/mean.js';
import { definePlugin, type ScoredEpisode } from 'recipe-rl';
import type { ReplayOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/batch/replay.schema.json' with { type: 'json' };
import { ReplayBuffer } from './buffer.js';

/** What the episode achieved, before any penalty for the form of its replies. */
function scoreOf({ score }: ScoredEpisode): number {
  return score.terms.score ?? score.value;
}

function hasFailed(group: readonly ScoredEpisode[], options: ReplayOptions): boolean {
  const scores = group.map(scoreOf);
  const centre = mean(scores);
  return centre < options.mean_below && Math.sqrt(mean(scores.map((score) => (score - centre) ** 2))) < options.std_below;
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
          const stored = hasFailed(members, options) && buffer.draw(first.task.id, random);
          if (stored) replacements.set(first, { ...stored, group: first.group, rollout: first.rollout, replayed: true });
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
