import { definePlugin } from 'recipe-rl';
import { adjusted } from 'recipe-rl/plugins/batch/shared/adjusted.js';
import type { OverlongShapingOptions, RecipeConfig } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/batch/overlong_shaping.schema.json' with { type: 'json' };

const CAP = 'policy.generation.max_new_tokens';

function lengthsOf({ max_length, buffer }: OverlongShapingOptions, config: RecipeConfig): { limit: number; buffer: number } {
  const limit = max_length ?? config.policy.generation.max_new_tokens;
  return { limit, buffer: buffer ?? Math.ceil(limit / 5) };
}

export default definePlugin({
  slot: 'batch',
  name: 'overlong_shaping',
  schema,
  check(options: OverlongShapingOptions, { config, key, error, warn, noEffect }) {
    const { limit, buffer } = lengthsOf(options, config);
    const cap = config.policy.generation.max_new_tokens;
    if (buffer > limit) error([`${key}.buffer`, CAP], `${key}.buffer is ${buffer}, more than the limit of ${limit} tokens`, 'lower it');
    if (limit - buffer >= cap) noEffect([key], [CAP], `${CAP} is ${cap}, so no reply passes ${limit - buffer} tokens`);
    else if (limit >= cap) noEffect([`${key}.bounded`], [CAP], `${CAP} is ${cap}, so no reply passes the limit`);
    const members = Object.keys(config.batch);
    if (members.indexOf('dynamic_sampling') > members.indexOf('overlong_shaping')) {
      const message = `${key} comes before batch.dynamic_sampling, which will keep groups whose rewards differ by length alone`;
      warn([key, 'batch.dynamic_sampling'], message, 'write batch=[dynamic_sampling,overlong_shaping]');
    }
  },
  create(options: OverlongShapingOptions, { config }) {
    const { limit, buffer } = lengthsOf(options, config);
    return {
      /** R − penalty · max(0, n − (limit − buffer)) / buffer */
      revise: (episodes) =>
        episodes.map((episode) => {
          const length = Math.max(...episode.turns.map((turn) => turn.reply.tokens.length));
          const excess = Math.min((length - (limit - buffer)) / buffer, options.bounded ? 1 : Infinity);
          return excess > 0 ? adjusted(episode, 'overlong_shaping', episode.score.value - options.penalty * excess) : episode;
        }),
    };
  },
});
