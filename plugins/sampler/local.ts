// Samples from the policy itself, on the backend that trains it.
import { definePlugin } from 'recipe-rl';
import type { Sampler } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/sampler/local.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'sampler',
  name: 'local',
  schema,
  create: (): Sampler => ({ generate: (policy, requests, settings) => policy.generate(requests, settings) }),
});
