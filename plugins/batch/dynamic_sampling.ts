// DAPO's dynamic sampling: drops the groups whose rewards are all equal, and plays more until the step is full.
import groupBy from 'lodash/groupBy.js';
import { CheckError, definePlugin, type ScoredEpisode } from 'recipe-rl';
import { areEqual } from 'recipe-rl/plugins/shared/groups.js';
import type { DynamicSamplingOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/batch/dynamic_sampling.schema.json' with { type: 'json' };

function mixedGroups(episodes: readonly ScoredEpisode[]): ScoredEpisode[][] {
  return Object.values(groupBy(episodes, 'group')).filter((group) => !areEqual(group.map((episode) => episode.score.value)));
}

export default definePlugin({
  slot: 'batch',
  name: 'dynamic_sampling',
  schema,
  check(_options: DynamicSamplingOptions, { config, key, error }) {
    if (config.grpo.num_generations_per_prompt > 1) return;
    const size = 'grpo.num_generations_per_prompt';
    error(
      [size, key],
      `${size} is 1, so no group's rewards differ and ${key} would keep none`,
      `raise it, or remove the plugin with ~${key}`,
    );
  },
  create: ({ max_rounds: most }: DynamicSamplingOptions, { config }) => ({
    async revise(episodes, { more }) {
      const wanted = config.grpo.num_prompts_per_step;
      const groups = mixedGroups(episodes);
      for (let rounds = 1; groups.length < wanted; rounds++) {
        if (rounds === most) {
          throw new CheckError(
            `only ${groups.length} of ${most * wanted} groups had rewards that differ, and a step needs ${wanted}\n` +
              `  the tasks are too hard or too easy for this policy; change them, or raise batch.dynamic_sampling.max_rounds from ${most}`,
          );
        }
        groups.push(...mixedGroups(await more()));
      }
      return groups.slice(0, wanted).flat();
    },
  }),
});
