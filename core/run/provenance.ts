// What a stage's numbers depend on besides its config.
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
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

interface SplitFacts {
  readonly count: number;
  readonly sha256: string;
}

export interface StageFacts {
  /** A hub model has its commit, and a folder the hash of its files. */
  readonly model: { readonly name: string; readonly revision?: string; readonly sha256?: string };
  readonly tasks: { readonly train: SplitFacts; readonly test: SplitFacts };
  /** A hash of each plugin's code, by `<slot>/<name>`, and of each source file that an option names, by its key. */
  readonly plugins?: Readonly<Record<string, string>>;
  /** What `policy.precision` came to on the stage's device. */
  readonly precision?: string;
}

export function splitFacts(tasks: readonly Task[]): SplitFacts {
  const hash = createHash('sha256');
  for (const task of tasks) hash.update(`${JSON.stringify(task)}\n`);
  return { count: tasks.length, sha256: hash.digest('hex') };
}

async function modelFacts({ name, dir, revision }: ModelFiles, runDir?: string): Promise<StageFacts['model']> {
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

/** The source files that a plugin's options name, such as that of a reward function, by the option's key. */
function namedCode({ key, options }: Member): [string, string][] {
  return Object.entries(options).flatMap(([name, value]): [string, string][] => {
    const file = typeof value === 'string' ? /^(.{1,200}\.(?:py|[cm]?[jt]s))(?::\w+)?$/.exec(value)?.[1] : undefined;
    if (file === undefined || !statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
    return [[`${key}.${name}`, `sha256:${createHash('sha256').update(readFileSync(file)).digest('hex').slice(0, 12)}`]];
  });
}

export async function stageFacts(graph: Graph, { train, test }: TaskSplits, runDir?: string): Promise<StageFacts> {
  const { wiring } = graph;
  const served = graph.slots.sampler?.served;
  const members = SLOTS.flatMap((slot) => wiring.members(slot)).flatMap((member) => wiring.chain(member));
  const own = members.map(({ plugin }) => [`${plugin.slot}/${plugin.name}`, codeHash(plugin)]);
  return {
    model: served ? { name: served.name } : await modelFacts(graph.modelFiles, runDir),
    tasks: { train: splitFacts(train), test: splitFacts(test) },
    plugins: Object.fromEntries([...own, ...members.flatMap(namedCode)]),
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
  for (const [split, noun] of [['train', 'training'], ['test', 'test']] as const) {
    const [here, there] = [now.tasks[split], then.tasks[split]];
    if (here.sha256 !== there.sha256) changes.push(`the ${noun} tasks have changed (${here.count} now, ${there.count} then)`);
  }
  for (const [name, hash] of Object.entries(now.plugins ?? {})) {
    if (differ(hash, then.plugins?.[name])) changes.push(`the code of the plugin ${name} has changed`);
  }
  return changes;
}
