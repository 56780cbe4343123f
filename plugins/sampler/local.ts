// Samples from the policy itself, on the backend that trains it.
import { definePlugin, minimum, type Tensor, type TokenTensors } from 'recipe-rl';
import type { Sampler } from 'recipe-rl/experimental';
import type { LocalSamplerOptions, RecipeConfig } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/sampler/local.schema.json' with { type: 'json' };

const [ASYNC, ROUNDING] = ['grpo.async_grpo.enabled', 'policy.generation.quantization'];

/** Whether its probabilities can differ from the trainer's by more than float32's rounding. */
function drifts({ grpo, policy }: RecipeConfig): boolean {
  return grpo.async_grpo.enabled || policy.generation.quantization !== 'none';
}

export default definePlugin({
  slot: 'sampler',
  name: 'local',
  schema,
  check(_options: LocalSamplerOptions, { config, key, noEffect }) {
    if (!drifts(config)) noEffect([`${key}.importance_cap`], [ASYNC, ROUNDING], `without ${ASYNC} or ${ROUNDING}, every weight is 1`);
    if (config.lora.plugin === 'none') noEffect([ROUNDING], ['lora'], 'it rounds frozen matrices, and with lora=none there are none');
  },
  create({ importance_cap: cap }: LocalSamplerOptions, { config }): Sampler {
    const correction = ({ oldLogprobs, samplerLogprobs }: TokenTensors): Tensor =>
      minimum(oldLogprobs.sub(samplerLogprobs).detach().exp(), cap);
    return {
      generate: (policy, requests, settings) => policy.generate(requests, settings),
      ...(drifts(config) && { correction }),
    };
  },
});
