// Samples from the policy itself, on the backend that trains it.
import { definePlugin, minimum, type Tensor, type TokenTensors } from 'recipe-rl';
import type { Sampler } from 'recipe-rl/experimental';
import type { LocalSamplerOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/sampler/local.schema.json' with { type: 'json' };

const ASYNC = 'grpo.async_grpo.enabled';

export default definePlugin({
  slot: 'sampler',
  name: 'local',
  schema,
  check(_options: LocalSamplerOptions, { config, key, noEffect }) {
    if (!config.grpo.async_grpo.enabled) noEffect([`${key}.importance_cap`], [ASYNC], `${ASYNC} is false, so every weight is 1`);
  },
  create({ importance_cap: cap }: LocalSamplerOptions, { config }): Sampler {
    const correction = ({ oldLogprobs, samplerLogprobs }: TokenTensors): Tensor =>
      minimum(oldLogprobs.sub(samplerLogprobs).detach().exp(), cap);
    return {
      generate: (policy, requests, settings) => policy.generate(requests, settings),
      ...(config.grpo.async_grpo.enabled && { correction }),
    };
  },
});
