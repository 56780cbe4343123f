import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { AccidentalTouchOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/accidental_touch.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'accidental_touch',
  schema,
  // A web page that is read as a list of elements can be touched too.
  create: (options: AccidentalTouchOptions) => ({ ...disturbing('stray_touch', options, () => ({ type: 'stray_touch' })), observes: [] }),
});
