import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/lora/none.schema.json' with { type: 'json' };

export default definePlugin({ slot: 'lora', name: 'none', schema, create: () => ({}) });
