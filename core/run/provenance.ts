// What a stage's numbers depend on besides its config.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ModelFiles } from '../hub/types.js';
import type { Plugin } from '../plugin/define.js';
import type { Graph } from '../plugin/graph.js';
import { SLOTS, type Member } from '../plugin/wiring.js';
import { pluginFiles } from '../recipe/settings.js';
import type { Task, TaskSplits } from '../train/types.js';
import { pathInRun } from './checkpoints.js';
import { namesIn, sha256Of } from './disk.js';
import { CHECKPOINTS } from './folder.js';

type Hashes = Readonly<Record<string, string>>;

interface SplitFacts {
  readonly count: number;
  readonly sha256: string;
}

export interface StageFacts {
  /** A hub model has its commit, and a folder the hash of its files. */
  readonly model: { readonly name: string; readonly revision?: string; readonly sha256?: string };
  readonly tasks: { readonly train: SplitFacts; readonly test: SplitFacts; readonly validation?: SplitFacts };
  /** A hash of each plugin's code, by `<slot>/<name>`, and of each source file that an option names, by its key. */
  readonly plugins?: Hashes;
  /** A hash of each other file that an option of the env, the agent or the reward names, such as a corpus, by the option's key. */
  readonly files?: Hashes;
  /** What `policy.precision` came to on the stage's device. */
  readonly precision?: string;
}

export function splitFacts(tasks: readonly Task[]): SplitFacts {
  const hash = createHash('sha256');
  for (const task of tasks) hash.update(`${JSON.stringify(task)}\n`);
  return { count: tasks.length, sha256: hash.digest('hex') };
}

export async function modelFacts({ name, dir, revision }: ModelFiles, runDir?: string): Promise<StageFacts['model']> {
  if (revision !== undefined) return { name, revision };
  // The run's own checkpoints have their hashes, and move with it.
  if (runDir !== undefined && dirname(dir) === join(runDir, CHECKPOINTS)) return { name: pathInRun({ dir }) };
  const hash = createHash('sha256');
  const read = namesIn(dir).filter((file) => /\.(json|jinja|safetensors)$/.test(file) && file !== 'optimizer.safetensors');
  for (const file of read) hash.update(`${file} ${await sha256Of(join(dir, file))}\n`);
  return { name, sha256: hash.digest('hex') };
}

/** Of its `create`, and of the file that a project's plugin came from; not of what that imports. */
export function codeHash(plugin: Plugin): string {
  const file = pluginFiles.get(plugin);
  const hash = createHash('sha256').update(plugin.create.toString());
  return `sha256:${(file === undefined ? hash : hash.update(readFileSync(file))).digest('hex').slice(0, 12)}`;
}

const CODE = /^(.{1,200}\.(?:py|[cm]?[jt]s))(?::\w+)?$/;
/** Above this many bytes a file counts by its size, since a corpus may take minutes to read. */
const MOST_HASHED = 2 ** 28;

/** The files that a plugin's options name, by the option's key. `fileOf` gives the path in an option's value, if it is one to hash. */
async function namedFiles(members: readonly Member[], fileOf: (value: string, name: string) => string | undefined): Promise<Hashes> {
  const hashes: Record<string, string> = {};
  for (const { key, options } of members) {
    for (const [name, value] of Object.entries(options)) {
      const file = typeof value === 'string' ? fileOf(value, name) : undefined;
      const stats = file === undefined ? undefined : await stat(file).catch(() => undefined);
      if (!stats?.isFile()) continue;
      hashes[`${key}.${name}`] = stats.size > MOST_HASHED ? `bytes:${stats.size}` : `sha256:${(await sha256Of(file!)).slice(0, 12)}`;
    }
  }
  return hashes;
}

/** All but the model. `own` leaves out the built-in plugins' code, which changes with each version. */
export async function inputFacts(
  graph: Graph,
  splits: TaskSplits,
): Promise<Pick<StageFacts, 'tasks' | 'plugins' | 'files'> & { own: Hashes }> {
  const { wiring } = graph;
  const membersOf = (slots: typeof SLOTS): Member[] =>
    slots.flatMap((slot) => wiring.members(slot)).flatMap((member) => wiring.chain(member));
  const hashesOf = (some: readonly Member[]): Hashes =>
    Object.fromEntries(some.map(({ plugin }) => [`${plugin.slot}/${plugin.name}`, codeHash(plugin)]));
  const members = membersOf(SLOTS);
  const code = await namedFiles(members, (value) => CODE.exec(value)?.[1]);
  // The tasks' own hashes stand for the files that they are read from, and an interpreter is no input.
  const isInput = (value: string, name: string): boolean => !CODE.test(value) && !/^((train|val|test)_|from$|python$)/.test(name);
  const files = await namedFiles(membersOf(['env', 'agent', 'reward']), (value, name) => (isInput(value, name) ? value : undefined));
  const { train, test, validation } = splits;
  return {
    tasks: { train: splitFacts(train), test: splitFacts(test), ...(validation?.length && { validation: splitFacts(validation) }) },
    plugins: { ...hashesOf(members), ...code },
    files: Object.keys(files).length > 0 ? files : undefined,
    own: { ...hashesOf(members.filter(({ plugin }) => pluginFiles.has(plugin))), ...code, ...files },
  };
}

/** A sentence for each thing that is not as it was. What only one side has is a change of config, which is named elsewhere. */
export function changesIn(now: StageFacts, then: StageFacts): string[] {
  const changes: string[] = [];
  const differ = (a: string | undefined, b: string | undefined): boolean => a !== undefined && b !== undefined && a !== b;
  const [model, old] = [now.model, then.model];
  if (differ(model.revision, old.revision)) changes.push(`the model ${model.name} is at commit ${model.revision}, not ${old.revision}`);
  if (differ(model.sha256, old.sha256)) changes.push(`the files of the model ${model.name} have changed`);
  if (differ(now.precision, then.precision)) changes.push(`the model computes in ${now.precision}, not ${then.precision}`);
  for (const [split, noun] of [['train', 'training'], ['validation', 'validation'], ['test', 'test']] as const) {
    const [here, there] = [now.tasks[split], then.tasks[split]];
    if (differ(here?.sha256, there?.sha256)) changes.push(`the ${noun} tasks have changed (${here!.count} now, ${there!.count} then)`);
  }
  for (const [name, hash] of Object.entries(now.plugins ?? {})) {
    if (differ(hash, then.plugins?.[name])) changes.push(`the code of the plugin ${name} has changed`);
  }
  for (const [key, hash] of Object.entries(now.files ?? {})) {
    if (differ(hash, then.files?.[key])) changes.push(`the file that ${key} names has changed`);
  }
  return changes;
}
