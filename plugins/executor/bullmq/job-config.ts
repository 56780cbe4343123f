// A config on its way to a worker. It arrives as plain data, and cannot make the worker run or reveal anything.
import { isDeepStrictEqual } from 'node:util';
import cloneDeep from 'lodash/cloneDeep.js';
import get from 'lodash/get.js';
import has from 'lodash/has.js';
import pick from 'lodash/pick.js';
import set from 'lodash/set.js';
import { InputError, type Plugin, type SlotName } from 'recipe-rl';
import type { RecipeConfig } from 'recipe-rl/schemas';
import { fromPlain, MISSING, toPlain } from '../../../core/config/node.js';
import { parseAssignments } from '../../../core/config/override.js';
import { fail, problemText } from '../../../core/config/problem.js';
import { nodeOf } from '../../../core/config/python.js';
import { SLOTS, Wiring } from '../../../core/plugin/wiring.js';
import { Catalog, CONFIG_SCHEMA, type Schema } from '../../../core/recipe/catalog.js';
import { differencesBetween, type Difference } from '../../../core/recipe/differences.js';
import { isWithin, schemaAt } from '../../../core/recipe/keys.js';
import { validate } from '../../../core/recipe/validate.js';

type Plain = Readonly<Record<string, unknown>>;

/** The settings that a worker was started with, by dotted key. */
export type MachineSettings = ReadonlyMap<string, unknown>;

/** Beside the options that a schema marks `perMachine`: the words, in a key's last part, for a place, a machine, or a limit on its work. */
const MACHINE_WORD = /(^|_)(url|host|port|root|dir|path|file|timeout|parallel|concurrency|threads|device|provider|region|headless)(_|$)/;
const MACHINE_KEYS = [
  ...['backend', 'env.from', 'env.corpus', 'env.questions', 'sampler.attempts', 'lora.restore_from'],
  ...['policy.train_micro_batch_size', 'policy.generation_batch_size', 'policy.chunking', 'policy.activation_checkpointing'],
];

/** Whether a worker may differ from its run in this. `marked` are the keys that hold a `perMachine` option. */
function isPerMachine({ key, value, expected }: Difference, marked: ReadonlySet<string>): boolean {
  const namesTaskList = /^env\.(train|test)_tasks$/.test(key) && typeof value === 'string' && typeof expected === 'string';
  const isNamed = MACHINE_WORD.test(key.split('.').at(-1)!) || MACHINE_KEYS.some((each) => isWithin(key, each));
  return expected === MISSING || marked.has(key) || isNamed || namesTaskList;
}

/** `shown` is `config` without its secrets. Each value that holds one is sent as missing. */
export function outbound(config: RecipeConfig, shown: RecipeConfig): Plain {
  const sent = cloneDeep({ ...config, vars: {}, executor: { plugin: 'local' }, run: { ...config.run, dir: null } });
  for (const { key } of differencesBetween(config, shown)) if (has(sent, key) && !isWithin(key, 'run')) set(sent, key, MISSING);
  return sent;
}

export function machineSettings(overrides: readonly string[], plugins: readonly Plugin[]): MachineSettings {
  const entries = parseAssignments(overrides).map(({ action, key, path, value, origin }) => {
    if (action === 'delete' || path.length < 2 || path.at(-1) === 'plugin')
      fail(origin, 'a worker takes only the values of options, such as env.root=/opt/gym');
    const isOption = plugins.some(({ slot, name, schema }) => slot === path[0] && (path[1] === name || schemaAt(schema, path.slice(1, 2))));
    if (!isOption && !schemaAt(CONFIG_SCHEMA, path)) fail(origin, `${key} is not a known key`);
    return [key, toPlain(nodeOf(value, origin))] as const;
  });
  return new Map(entries);
}

function withNeeds(wiring: Wiring, slots: readonly SlotName[]): SlotName[] {
  const all = new Set(slots);
  // The set grows while it is walked.
  for (const slot of all) for (const need of wiring.needs(slot)) all.add(need);
  return [...all];
}

/** The `perMachine` options of these slots' plugins, by key. */
function markedOptions(wiring: Wiring, slots: readonly SlotName[]): Map<string, Schema> {
  const members = slots.flatMap((slot) => wiring.members(slot)).flatMap((member) => wiring.chain(member));
  const options = members.flatMap(({ key, plugin }) =>
    Object.entries((plugin.schema as Schema).properties ?? {}).map(([name, option]) => [`${key}.${name}`, option] as const),
  );
  return new Map(options.filter(([, option]) => option.perMachine));
}

/**
 * The config of a job, with this machine's settings laid over it, for a worker that will start the plugins of `slots`.
 * An option that its schema marks `perMachine` names code or a program, and a job can only leave it at its default.
 */
export function inbound(
  sent: Plain,
  machine: MachineSettings,
  plugins: readonly Plugin[],
  slots: readonly SlotName[] = SLOTS,
): RecipeConfig {
  const plain = { ...cloneDeep(pick(sent, Object.keys(CONFIG_SCHEMA.properties!))), executor: { plugin: 'local' } };
  const asked = cloneDeep(plain);
  for (const [key, value] of machine) if (has(plain, key)) set(plain, key, value);
  const withheld = differencesBetween(plain, JSON.parse(JSON.stringify(plain, (_, value: unknown) => (value === MISSING ? null : value))));

  const { config, findings } = validate(fromPlain(plain, { kind: 'other', label: 'the job' }), new Catalog(plugins));
  const faults = findings.filter(({ path = [] }) => !withheld.some(({ key }) => isWithin(path.join('.'), key)));
  if (faults.length > 0) throw new InputError(`the job's config is not valid: ${faults.map(problemText).join('\n  ')}`);

  const wiring = new Wiring(config as unknown as RecipeConfig, plugins);
  // An objective needs the sampler only for its formula, and it is then never started.
  const used = withNeeds(wiring, slots).filter((slot) => slot !== 'sampler' || slots.includes(slot));
  const unused = SLOTS.filter((slot) => !used.includes(slot));
  const secret = withheld.find(({ key }) => !unused.some((slot) => isWithin(key, slot)));
  if (secret) throw new InputError(`${secret.key} holds a secret, which no job carries; start the worker with ${secret.key}=…`);

  const marked = markedOptions(wiring, used);
  for (const [key, option] of marked) {
    const value: unknown = get(config, key);
    if (isDeepStrictEqual(value, option.default) || /^bundled:[\w-]+$/.test(String(value)) || machine.has(key)) continue;
    throw new InputError(`a job cannot set ${key}, since it decides what is run; start the worker with ${key}=…`);
  }

  const keys = new Set(marked.keys());
  const changed = differencesBetween(plain, asked).filter(({ key }) => !unused.some((slot) => isWithin(key, slot)));
  const foreign = changed.find((difference) => !isPerMachine(difference, keys));
  if (foreign) {
    const finding = `the worker has ${foreign.key}=${JSON.stringify(foreign.value)}, and the run ${JSON.stringify(foreign.expected)}`;
    throw new InputError(`${finding}; set that in the run: a worker sets only paths, addresses, secrets, backend.* and its own limits`);
  }
  return config as unknown as RecipeConfig;
}
