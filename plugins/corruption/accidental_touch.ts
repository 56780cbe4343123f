import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/accidental_touch.schema.json' with { type: 'json' };
import type { AccidentalTouchOptions } from '../../schemas/options.js';
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'accidental_touch',
  schema,
  create: (options: AccidentalTouchOptions) => disturbing('stray_touch', options, () => ({ type: 'stray_touch' })),
});
