// GRPO's advantage, with an episode's peers being all episodes whose tasks have the same value of a tag.
import { definePlugin, InputError, type Advantage, type ScoredEpisode } from 'recipe-rl';
import { standardise } from 'recipe-rl/plugins/shared/groups.js';
import type { HrpoAdvantageOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/advantage/hrpo.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'advantage',
  name: 'hrpo',
  schema,
  check({ normalize }: HrpoAdvantageOptions, { key, noEffect }) {
    if (!normalize) noEffect([`${key}.epsilon`], [`${key}.normalize`], `${key}.normalize is false, so nothing is divided`);
  },
  create({ tag, ...options }: HrpoAdvantageOptions): Advantage {
    const groupOf = ({ task: { id, tags = {} } }: ScoredEpisode): string => {
      if (Object.hasOwn(tags, tag)) return tags[tag]!;
      const remedy = Object.keys(tags).length > 0 ? `set its tag to one of: ${Object.keys(tags).join(', ')}` : 'choose advantage=grpo';
      throw new InputError(`advantage hrpo groups by the tag ${tag}, which task ${id} does not have\n  ${remedy}`);
    };
    return { groupOf, estimate: (episodes) => standardise(episodes, options, groupOf) };
  },
});
