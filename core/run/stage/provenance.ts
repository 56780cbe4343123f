// What a stage's numbers depend on besides its config, as hashes for the lock file: the model, the tasks, the plugins' code with what it
// imports from beside it, and data such as a corpus.
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { filesUnder, hashOfText, namesIn, sha256Of } from '../../base/disk.js';
import { InputError } from '../../base/errors.js';
import { isFile, isFolder } from '../../config/source.js';
import type { ModelFiles } from '../../model/hub/model-files.js';
import type { Task, TaskSplits } from '../../plugin/domain.js';
import type { PluginCode } from '../../plugin/executor.js';
import type { Graph } from '../../plugin/graph.js';
import { SLOTS, type Member } from '../../plugin/wiring.js';
import type { Hashes, SplitFacts, StageFacts } from '../../recipe/lock-file.js';
import { pluginFiles } from '../../recipe/project.js';
import { pathInRun } from '../checkpoints/checkpoint.js';
import { CHECKPOINTS } from '../folder/layout.js';

/** Above this many bytes a file counts by its size, since a corpus may take minutes to read. */
const MOST_HASHED = 2 ** 28;
const SCRIPT = /\.[cm]?[jt]s$/;

async function hashOfFiles(files: readonly string[]): Promise<string | undefined> {
  const hashes: string[] = [];
  for (const file of files) {
    const { size } = statSync(file);
    hashes.push(size > MOST_HASHED ? `${size}` : await sha256Of(file));
  }
  if (hashes.length === 0) return undefined;
  return `sha256:${(hashes.length === 1 ? hashes[0]! : hashOfText(hashes.join())).slice(0, 12)}`;
}

/** The file at `path`, or those in the folder there. */
function filesAt(path: string): string[] {
  if (!isFolder(path)) return isFile(path) ? [path] : [];
  return filesUnder(path).filter((name) => !/(^|\/)(\.|__pycache__)/.test(name)).map((name) => join(path, name));
}

/** Where the imports in a source file may lead. Installed packages are not followed. */
function importedBy(file: string): string[] {
  const [text, dir] = [readFileSync(file, 'utf8'), dirname(file)];
  if (SCRIPT.test(file)) {
    const imports = text.matchAll(/\b(?:from|import|require)\s*\(?\s*(['"`])(\.{1,2}\/[^'"`\n]+)\1/g);
    const paths = [...imports].map((match) => resolve(dir, match[2]!));
    return paths.flatMap((path) => [path, `${path}.js`, join(path, 'index.js')]);
  }
  return [...text.matchAll(/^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|.*)/gm)].flatMap(
    ([, dots = '', from = '', names]) => {
      const base = join(dir, '../'.repeat(Math.max(dots.length - 1, 0)), ...from.split('.'));
      const paths = [base, ...(names!.match(/\w[\w.]*/g) ?? []).map((name) => join(base, ...name.split('.')))];
      return paths.flatMap((path) => [`${path}.py`, join(path, '__init__.py')]);
    },
  );
}

/** What a JavaScript or Python file imports by a relative path or from its own folder, and so on from those. */
export function importsOf(file: string): string[] {
  const found = new Set([resolve(file)]);
  // The set grows while it is walked.
  for (const each of found) {
    if (SCRIPT.test(each) || each.endsWith('.py')) for (const path of importedBy(each).filter(isFile)) found.add(path);
  }
  return [...found].slice(1);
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

/** Of its `create`, and of the file that a project's plugin came from. */
export function codeHash(plugin: PluginCode): string {
  const file = pluginFiles.get(plugin);
  const hash = createHash('sha256').update(plugin.create.toString());
  return `sha256:${(file === undefined ? hash : hash.update(readFileSync(file))).digest('hex').slice(0, 12)}`;
}

const RESTORED = 'lora.restore_from';
const READING: readonly string[] = ['env', 'agent', 'reward'];
const CODE = /^(.{1,200}\.(?:py|[cm]?[jt]s))(?::\w+)?$/;
/** Options whose files the tasks' own hashes stand for, and those that name an interpreter, a whole checkout or a row's field. */
const NO_INPUT = /^((train|val|test)_|(from|python|root)$)|_field$/;

async function hashesOf(named: readonly (readonly [key: string, files: readonly string[]])[]): Promise<Hashes> {
  const hashes = await Promise.all(named.map(async ([key, files]) => [key, await hashOfFiles(files)] as const));
  return Object.fromEntries(hashes.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

export interface InputFacts extends Pick<StageFacts, 'tasks' | 'plugins' | 'files'> {
  /** The hashes of all that is the user's: those of the built-in plugins change with each version. */
  readonly own: Hashes;
}

/** All of a stage's facts but its model's. */
export async function inputFacts({ wiring, slots }: Graph, { train, test, validation }: TaskSplits): Promise<InputFacts> {
  const members = SLOTS.flatMap((slot) => wiring.withWrapped(slot));
  const nameOf = ({ plugin }: Member): string => `${plugin.slot}/${plugin.name}`;
  const codeOf = (some: readonly Member[]): Hashes => Object.fromEntries(some.map((member) => [nameOf(member), codeHash(member.plugin)]));
  const projects = members.filter(({ plugin }) => pluginFiles.has(plugin));
  const texts = members.flatMap(({ key, plugin, options }) =>
    Object.entries(options).flatMap(([name, value]) => (typeof value === 'string' ? [{ key: `${key}.${name}`, name, value, plugin }] : [])),
  );
  // The words of a command, such as `[node, agent.mjs]`, may name code too.
  const words = members.flatMap(({ key, options }) =>
    Object.entries(options).flatMap(([name, list]) =>
      Array.isArray(list) ? list.map((word, at) => ({ key: `${key}.${name}.${at}`, value: String(word) })) : [],
    ),
  );
  const sources = [...texts, ...words]
    .map(({ key, value }) => [key, CODE.exec(value)?.[1] ?? ''] as const)
    .filter(([, file]) => isFile(file));
  const data = texts.filter(({ plugin, name, value }) => READING.includes(plugin.slot) && !NO_INPUT.test(name) && !CODE.test(value));
  const restored = slots.lora?.adapter?.restoreFrom;

  const code = await hashesOf(sources.map(([key, file]) => [key, [file]]));
  const files = await hashesOf([
    ...[...sources, ...projects.map((member) => [nameOf(member), pluginFiles.get(member.plugin)!] as const)].map(
      ([key, file]) => [`${key} imports`, importsOf(file)] as const,
    ),
    ...data.map(({ key, value }) => [key, /^[./~]*$/.test(value) ? [] : filesAt(value)] as const),
    [RESTORED, restored === undefined ? [] : filesAt(restored).filter((file) => basename(file).startsWith('adapter_'))],
  ]);
  return {
    tasks: { train: splitFacts(train), test: splitFacts(test), ...(validation?.length && { validation: splitFacts(validation) }) },
    plugins: { ...codeOf(members), ...code },
    files: Object.keys(files).length > 0 ? files : undefined,
    own: { ...codeOf(projects), ...code, ...files },
  };
}

/** Trained weights mean nothing on other weights than those that they began from. `recorded` is what the run's lock file has. */
export function refuseOtherBase(
  stage: string,
  now: Pick<StageFacts, 'model' | 'files'>,
  recorded: Readonly<Record<string, StageFacts>> = {},
): void {
  const then = recorded[stage] ?? Object.values(recorded).find(({ model }) => model.name === now.model.name);
  const isOtherAdapter = differ(now.files?.[RESTORED], then?.files?.[RESTORED]);
  if (!isOtherAdapter && !differ(now.model.sha256, then?.model.sha256)) return;
  const subject = isOtherAdapter ? `the adapter that ${RESTORED} names` : `the model ${now.model.name}`;
  const remedy = 'put them back; or give a checkpoint to a new run, as its lora.restore_from or, if it is a whole model, policy.model_name';
  throw new InputError(`the files of ${subject} have changed since the run was trained from them\n  ${remedy}`);
}

function differ(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && b !== undefined && a !== b;
}

/** A sentence for each thing that is not as it was. What only one side has is a change of config, which is named elsewhere. */
export function changesIn(now: StageFacts, then: StageFacts): string[] {
  const changes: string[] = [];
  for (const role of ['model', 'teacher'] as const) {
    const [model, old] = [now[role], then[role]];
    if (!model || !old) continue;
    if (differ(model.revision, old.revision)) changes.push(`the ${role} ${model.name} is at commit ${model.revision}, not ${old.revision}`);
    if (differ(model.sha256, old.sha256)) changes.push(`the files of the ${role} ${model.name} have changed`);
  }
  if (differ(now.precision, then.precision)) changes.push(`the model computes in ${now.precision}, not ${then.precision}`);
  for (const [split, noun] of [['train', 'training'], ['validation', 'validation'], ['test', 'test']] as const) {
    const [here, there] = [now.tasks[split], then.tasks[split]];
    if (differ(here?.sha256, there?.sha256)) changes.push(`the ${noun} tasks have changed (${here!.count} now, ${there!.count} then)`);
  }
  for (const [name, hash] of Object.entries(now.plugins ?? {})) {
    if (differ(hash, then.plugins?.[name])) changes.push(`the code of the plugin ${name} has changed`);
  }
  for (const [key, hash] of Object.entries(now.files ?? {})) {
    if (differ(hash, then.files?.[key])) changes.push(`what ${key.endsWith(' imports') ? key : `${key} names`} has changed`);
  }
  return changes;
}
