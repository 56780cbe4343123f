// Loads a stage's policy in this process, from its config, its plugins and its memory plan.
import type { RecipeConfig } from '../../../schemas/options.js';
import { loadChatFormat } from '../chat/format.js';
import type { ChatFormat } from '../chat/messages.js';
import type { ModelFiles } from '../hub/model-files.js';
import { loadPolicy, type PolicyParts } from './load.js';
import type { Policy } from './policy.js';

type PolicySlots = Pick<PolicyParts, 'backend' | 'lora' | 'optimizer' | 'objective'> & {
  readonly model: Pick<PolicyParts, 'architecture'>;
};

export function chatOf(config: RecipeConfig, files: ModelFiles): Promise<ChatFormat> {
  return loadChatFormat(files, { chatTemplateKwargs: config.policy.tokenizer.chat_template_kwargs });
}

/** Whether a stage's policy samples while it trains. */
export function interleavesIn({ grpo }: RecipeConfig, objective: PolicyParts['objective'], use: PolicyParts['use']): boolean {
  return grpo.async_grpo.enabled && objective.learnsFrom === 'rollouts' && use === 'training';
}

/** A stage's policy, in its own backend. */
export async function localPolicy(
  config: RecipeConfig,
  { model, backend, lora, optimizer, objective }: PolicySlots,
  files: ModelFiles,
  { fromScratch, adapterDir, resumeDir, optimizerDir, encodedImages, chat: given }: Partial<PolicyParts>,
  plan: Pick<PolicyParts, 'use' | 'precision' | 'memory' | 'limits'>,
  signal?: AbortSignal,
): Promise<Policy> {
  const chat = given ?? (await chatOf(config, files));
  signal?.throwIfAborted();
  const parts = { files, chat, architecture: model.architecture, backend, lora, optimizer, objective };
  const { use, precision, memory, limits } = plan;
  const sources = { seed: config.seed, fromScratch, adapterDir, resumeDir, optimizerDir };
  const interleaves = interleavesIn(config, objective, use);
  const samplesInIntegers = config.policy.generation.quantization === 'int8';
  return loadPolicy({ ...parts, ...sources, use, precision, memory, limits, interleaves, samplesInIntegers, encodedImages });
}
