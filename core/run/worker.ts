// The trainer's side of `recipe worker`. An executor plugin fetches jobs; this checks their configs, and starts the part of a stage that
// a job needs. A config arrives as plain data from another machine, and cannot make this one run or reveal anything.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import cloneDeep from 'lodash/cloneDeep.js';
import cloneDeepWith from 'lodash/cloneDeepWith.js';
import get from 'lodash/get.js';
import has from 'lodash/has.js';
import pick from 'lodash/pick.js';
import set from 'lodash/set.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { Display } from '../base/display.js';
import { InputError } from '../base/errors.js';
import { escapeInterpolation } from '../config/interpolation.js';
import { fromPlain, MISSING, toPlain } from '../config/node.js';
import { parseAssignments } from '../config/override.js';
import { formatYaml } from '../config/print.js';
import { fail, problemText } from '../config/problem.js';
import { nodeOf } from '../config/python.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import { withImageOverrides } from '../model/images/processors.js';
import { chatOf, localPolicy } from '../model/policy/local.js';
import type { Policy } from '../model/policy/policy.js';
import type { BuiltSlots, Plugin, SlotName } from '../plugin/define.js';
import type { HostedEnv, MayDiffer, ReceivedRun, WorkerHost } from '../plugin/executor.js';
import { Graph } from '../plugin/graph.js';
import { SLOTS, Wiring } from '../plugin/wiring.js';
import { Catalog, CONFIG_SCHEMA, schemaAt, type Schema } from '../recipe/catalog.js';
import { differencesBetween } from '../recipe/differences.js';
import { isWithin } from '../recipe/keys.js';
import { loadRecipe, type Recipe } from '../recipe/load.js';
import { LOCK } from '../recipe/lock-file.js';
import { validate } from '../recipe/validate.js';
import { fitting, planMemory } from '../train/memory/plan.js';
import { play } from '../train/rollouts.js';
import { runRecipe, type RunOptions } from './run.js';

const JOB = { kind: 'other', label: 'the job' } as const;
const PARTS = { env: ['env', 'corruption', 'agent'], policy: ['model', 'backend', 'lora', 'optimizer', 'objective'], run: SLOTS } as const;

/** The overrides that a worker was started with, by dotted key. */
function machineSettings(overrides: readonly string[], plugins: readonly Plugin[]): Map<string, unknown> {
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
  const members = slots.flatMap((slot) => wiring.withWrapped(slot));
  const options = members.flatMap(({ key, plugin }) =>
    Object.entries((plugin.schema as Schema).properties ?? {}).map(([name, option]) => [`${key}.${name}`, option] as const),
  );
  return new Map(options.filter(([, option]) => option.perMachine));
}

/** An option that its schema marks `perMachine` names code or a program, and a job can only leave it at its default. */
function jobConfig(
  sent: object,
  machine: ReadonlyMap<string, unknown>,
  plugins: readonly Plugin[],
  slots: readonly SlotName[],
  mayDiffer: MayDiffer,
): RecipeConfig {
  const keys = CONFIG_SCHEMA.properties!;
  const plain = { ...cloneDeep(pick(sent, Object.keys(keys))), executor: cloneDeep(keys.executor!.default) };
  const asked = cloneDeep(plain);
  for (const [key, value] of machine) if (has(plain, key)) set(plain, key, value);
  const withheld = differencesBetween(plain, JSON.parse(JSON.stringify(plain, (_, value: unknown) => (value === MISSING ? null : value))));

  const { config, findings } = validate(fromPlain(plain, JOB), new Catalog(plugins));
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

  const changed = differencesBetween(plain, asked).filter(({ key }) => !unused.some((slot) => isWithin(key, slot)));
  const foreign = changed.find(({ key, value, expected }) => expected !== MISSING && !marked.has(key) && !mayDiffer(key, value, expected));
  if (foreign) {
    const finding = `the worker has ${foreign.key}=${JSON.stringify(foreign.value)}, and the run ${JSON.stringify(foreign.expected)}`;
    throw new InputError(`${finding}; set that in the run: a worker sets only paths, addresses, secrets, backend.* and its own limits`);
  }
  return config as unknown as RecipeConfig;
}

/** The run as a recipe that writes to `<scratch>/run`. No text in it is taken for an interpolation. */
export function loadReceived({ name, scale, stages }: ReceivedRun, plugins: readonly Plugin[], scratch: string): Promise<Recipe> {
  const configs = stages.map(({ config }) => ({ ...config, run: { ...config.run, dir: join(scratch, 'run') } }));
  const byName = Object.fromEntries(stages.map(({ name, from }, index) => [name, { ...(from && { from }), ...configs[index] }]));
  const escape = (value: unknown): unknown => (typeof value === 'string' ? escapeInterpolation(value) : undefined);
  const lock = { format: 1, name, ...(scale && { scale }) };
  const contents: unknown = cloneDeepWith({ ...configs.at(-1), lock, stages: byName }, escape);
  writeFileSync(join(scratch, LOCK), formatYaml(fromPlain(contents, JOB)));
  return loadRecipe(join(scratch, LOCK), [], { plugins });
}

export function workerHost(plugins: readonly Plugin[], overrides: readonly string[], options: Required<RunOptions>): WorkerHost {
  const [machine, display, { signal }] = [machineSettings(overrides, plugins), new Display(options.progress), options];

  /** Starts only the plugins of `part`, and disposes them if `finish` fails. */
  async function start<T>(
    config: RecipeConfig,
    given: ModelFiles,
    part: 'env' | 'policy',
    finish: (slots: BuiltSlots, files: ModelFiles) => Promise<T>,
  ): Promise<T & Pick<HostedEnv, 'dispose'>> {
    const files = await withImageOverrides(given, config.policy.image_processor_kwargs);
    const graph = new Graph(config, plugins, () => Promise.resolve(files));
    try {
      for (const slot of PARTS[part]) await graph.buildAlone(slot);
      await graph.start(['sampler']);
      return { ...(await finish(graph.slots as BuiltSlots, files)), dispose: () => graph.dispose() };
    } catch (error) {
      await graph.dispose();
      throw error;
    }
  }

  return {
    plugins,
    signal,
    note: (text) => display.note(text),
    configOf: (sent, part, mayDiffer) => jobConfig(sent, machine, plugins, PARTS[part], mayDiffer),
    openEnv: (config, given, { name: stage, contextLength }) =>
      start(config, given, 'env', async (slots, files): Promise<Pick<HostedEnv, 'play'>> => {
        // Playing reads no more of the policy than this.
        const policy = { chat: await chatOf(config, files), contextLength } as Policy;
        const trainer = { stage, config, policy, signal };
        return { play: (some, actor, sampler, warn) => play({ ...trainer, slots: { ...slots, sampler }, warn }, some, actor) };
      }),
    openPolicy: (config, given, { observes, maxScreenshots, fromScratch, adapterDir }) =>
      start(config, given, 'policy', async (slots, files) => {
        // Of the agent, the plan reads only this. Creating it would take the env.
        const planned = { ...slots, agent: { observes, maxScreenshots } };
        const plan = fitting(await planMemory(config, planned, files, config.grpo.max_num_steps > 0 ? 'gradients' : 'sampling'));
        return { policy: await localPolicy(config, slots, files, { fromScratch, adapterDir }, plan) };
      }),
    async openRun(run, scratch) {
      const recipe = await loadReceived(run, plugins, scratch);
      return () => runRecipe(recipe, options);
    },
  };
}
