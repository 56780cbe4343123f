// A stage's config on its way to a worker: what is left out of it, and in what the worker may differ from it.
import cloneDeep from 'lodash/cloneDeep.js';
import has from 'lodash/has.js';
import set from 'lodash/set.js';
import { differencesBetween, MISSING, type MayDiffer } from 'recipe-rl/experimental';
import type { RecipeConfig } from 'recipe-rl/schemas';

/** Beside the options that a schema marks `perMachine`: the words, in a key's last part, for a place, a machine, or a limit on its work. */
const MACHINE_WORD = /(^|_)(url|host|port|root|dir|path|file|timeout|parallel|concurrency|threads|device|provider|region|headless)(_|$)/;
const MACHINE_KEYS = [
  ...['backend', 'env.from', 'env.corpus', 'env.questions', 'sampler.attempts', 'lora.restore_from'],
  ...['policy.train_micro_batch_size', 'policy.generation_batch_size', 'policy.chunking', 'policy.activation_checkpointing'],
];

export const isPerMachine: MayDiffer = (key, own, sent) => {
  const namesTaskList = /^env\.(train|test)_tasks$/.test(key) && typeof own === 'string' && typeof sent === 'string';
  return namesTaskList || MACHINE_WORD.test(key.split('.').at(-1)!) || MACHINE_KEYS.some((each) => `${key}.`.startsWith(`${each}.`));
};

/** `shown` is `config` without its secrets. Each value that holds one is sent as missing. */
export function outbound(config: RecipeConfig, shown: RecipeConfig): object {
  const sent = cloneDeep({ ...config, vars: {}, executor: { plugin: 'local' }, run: { ...config.run, dir: null } });
  for (const { key } of differencesBetween(config, shown)) if (has(sent, key) && !key.startsWith('run.')) set(sent, key, MISSING);
  return sent;
}
