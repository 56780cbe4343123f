// An evaluation's protocol: all that its figures depend on besides the weights. Only figures with the same one are compared.
import get from 'lodash/get.js';
import omitBy from 'lodash/omitBy.js';
import pickBy from 'lodash/pickBy.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import { hashOfText } from '../../base/disk.js';
import type { Task } from '../../plugin/domain.js';
import { isWithin } from '../../recipe/keys.js';
import { testConditions } from '../../train/corruptions.js';
import { generationSettings } from '../../train/generation.js';
import { splitFacts } from './provenance.js';

const SLOTS = ['env', 'agent', 'reward', 'corruption'] as const;

const KEYS = [
  'grpo.val_num_generations_per_prompt',
  'grpo.max_rollout_turns',
  'grpo.loop_limit',
  'grpo.stuck_limit',
  'policy.max_total_sequence_length',
  'policy.precision',
  'policy.quantization',
  'policy.tokenizer',
  'policy.image_processor_kwargs',
];

/** Options that choose other tasks than the test's, or say only how fast the work goes. */
const UNRELATED = /^(train_|val_|max_parallel$|concurrency$)/;

export function bearsOnProtocol(key: string): boolean {
  const sections = [...SLOTS, ...KEYS, 'policy.generation', 'data.corruption'];
  return sections.some((section) => isWithin(key, section)) && !(key.startsWith('env.') && UNRELATED.test(key.slice('env.'.length)));
}

/** The part that a config decides. An option whose key is in `files` counts by its file's contents instead. */
export function protocolSettings(config: RecipeConfig, files: Readonly<Record<string, string>> = {}): unknown[] {
  const optionsOf = (slot: (typeof SLOTS)[number]): object =>
    omitBy(config[slot], (_, name) => UNRELATED.test(name) || name === 'test_file' || `${slot}.${name}` in files);
  const { quantization } = config.policy.generation;
  const sampling = { ...generationSettings(config, 'evaluation'), batchSize: undefined, ...(quantization !== 'none' && { quantization }) };
  const contents = pickBy(files, (_, key) => SLOTS.some((slot) => key.startsWith(`${slot}.`) || key.startsWith(`${slot}/`)));
  return [...SLOTS.map(optionsOf), testConditions(config), sampling, ...KEYS.map((key): unknown => get(config, key)), contents];
}

/** `prompt` is the hash of a sample prompt, which stands for the agent's words and the chat template. */
export function protocolOf(config: RecipeConfig, files: Readonly<Record<string, string>>, tasks: readonly Task[], prompt?: string): string {
  const sorted = (_: string, value: unknown): unknown => {
    if (value?.constructor === Object) return Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
    return typeof value === 'bigint' ? `${value}` : value;
  };
  // Where a row stands in its file is no part of the problem.
  const problems = splitFacts(tasks.map((task) => ({ ...task, place: undefined })));
  return hashOfText(JSON.stringify([protocolSettings(config, files), problems, prompt], sorted), 12);
}
