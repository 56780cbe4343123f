import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/tasks/env.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'tasks',
  name: 'env',
  schema,
  needs: ['env'],
  create: (_options, { env }) => ({ splits: () => env.tasks() }),
});
