// `sampler=openai`: replies come from a server. With `sampler.model` that is any chat API, which can only be evaluated (served-policy.ts).
// Without it, the server holds the policy's own model, and is sent token ids and each new adapter (policy-sampler.ts).
import { definePlugin, minimum, where, type CheckContext, type Lifecycle, type Tensor, type TokenTensors } from 'recipe-rl';
import type { Sampler } from 'recipe-rl/experimental';
import type { OpenaiSamplerOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/sampler/openai.schema.json' with { type: 'json' };
import { policyCommand, servedCommand } from './command.js';
import { PolicySampler } from './policy-sampler.js';
import { servedPolicy } from './served-policy.js';
import { Server } from './server.js';

const STEPS = 'grpo.max_num_steps';

/** min(w, cap), or 0 beyond the cap, with w = exp(l_old − l_sampler) of a token or of its whole sample. It has no gradient. */
function truncatedWeight({ oldLogprobs, samplerLogprobs, sampleSum }: TokenTensors, options: OpenaiSamplerOptions): Tensor {
  const drift = oldLogprobs.sub(samplerLogprobs).detach();
  const weight = (options.importance_sampling === 'sequence' ? sampleSum(drift) : drift).exp();
  return options.importance_mask ? where(weight.greater(options.importance_cap), 0, weight) : minimum(weight, options.importance_cap);
}

function check({ model, importance_sampling }: OpenaiSamplerOptions, { config, key, error, noEffect }: CheckContext): void {
  const own = (...names: string[]): string[] => names.map((name) => `${key}.${name}`);
  const bounds = own('importance_cap', 'importance_mask');
  noEffect(['policy.generation.quantization'], [key], 'the server does the sampling');
  if (model !== null) {
    const local = ['model', 'backend', 'lora', 'policy.revision', 'policy.max_total_sequence_length', 'policy.image_processor_kwargs'];
    noEffect([...local, ...own('adapter_dir', 'importance_sampling'), ...bounds], own('model'), `${key}.model is evaluated as served`);
  } else if (importance_sampling === 'none') {
    noEffect(bounds, own('importance_sampling'), `${key}.importance_sampling is none`);
  }
  if (config.grpo.max_num_steps === 0) return;
  if (model !== null) {
    const hint = `use \`recipe eval\`; to train, serve policy.model_name and set ${key}.model=null`;
    error([...own('model'), STEPS], `${key}.model names a served model, which can be evaluated but not trained`, hint);
  } else if (config.lora.plugin === 'none') {
    const message = `${key} openai cannot train with lora=none: the server can be sent an adapter, but not a whole model`;
    error([key, 'lora', STEPS], message, 'set lora=standard, or sampler=local');
  } else if (config.grpo.async_grpo.enabled && importance_sampling === 'none') {
    const message = `grpo.async_grpo trains on replies of older weights, which ${key}.importance_sampling=none leaves uncorrected`;
    error([...own('importance_sampling'), 'grpo.async_grpo.enabled'], message, `set ${key}.importance_sampling=token`);
  }
}

export default definePlugin({
  slot: 'sampler',
  name: 'openai',
  schema,
  needs: ['lora'],
  check,
  create(options: OpenaiSamplerOptions, context): Sampler & Lifecycle {
    const { config, lora } = context;
    const server = new Server(options);
    const { model } = options;
    if (model !== null) {
      const served = servedPolicy(server, model, config.policy.tokenizer.chat_template_kwargs);
      const generate: Sampler['generate'] = (_policy, requests, settings) => served.generate(requests, settings);
      const dispose = async (): Promise<void> => server.close();
      return { served, generate, concurrent: true, serverCommand: (use) => servedCommand(options, model, use), dispose };
    }
    const sampler = new PolicySampler(server, options, config.policy, lora.adapter !== undefined, () => context.modelFiles.dir);
    return {
      generate: (policy, requests, settings) => sampler.generate(policy, requests, settings),
      concurrent: true,
      prepareToTrain: (policy) => sampler.prepareToTrain(policy),
      renormalizes: () => sampler.isProcessed,
      weightsChanged: () => sampler.weightsChanged(),
      correction: options.importance_sampling === 'none' ? undefined : (tokens) => truncatedWeight(tokens, options),
      serverCommand: async (use) => policyCommand(options, config, context.modelFiles, lora.adapter, use),
      dispose: () => sampler.dispose().finally(() => server.close()),
    };
  },
});
