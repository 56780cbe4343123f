import { definePlugin } from '../../core/plugin/define.js';
import type { Sampler } from '../../core/plugin/slots.js';
import schema from '../../schemas/sampler/local.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'sampler',
  name: 'local',
  schema,
  create: (): Sampler => ({ generate: (policy, requests, settings) => policy.generate(requests, settings) }),
});
