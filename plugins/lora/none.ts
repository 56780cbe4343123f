import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/lora/none.schema.json' with { type: 'json' };

export default definePlugin({ slot: 'lora', name: 'none', schema, create: () => ({}) });
