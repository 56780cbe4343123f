// Everything is computed in the process of the run.
import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/executor/local.schema.json' with { type: 'json' };

export default definePlugin({ slot: 'executor', name: 'local', schema, create: () => ({}) });
