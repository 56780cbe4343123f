import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/batch/overlong_filtering.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'batch',
  name: 'overlong_filtering',
  schema,
  create: () => ({
    revise: (episodes) => episodes.map((episode) => (episode.ending === 'truncated' ? { ...episode, excluded: true } : episode)),
  }),
});
