// `recipe import`: composes a NeMo RL or verl config as its framework would, and writes the recipe that trains in the same way.
import { basename, dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Composer } from '../../config/composer.js';
import { childOf, isList, mapText, MISSING, nodeAt, toPlain, walk, type MapNode, type Node } from '../../config/node.js';
import { ConfigError, displayPath, fail, type Problem } from '../../config/problem.js';
import { isFile, Source } from '../../config/source.js';
import type { Plugin } from '../../plugin/define.js';
import { Catalog } from '../catalog.js';
import { referenceWriter, withoutSecrets } from '../secrets.js';
import { Reading, type Entry } from './account.js';
import { FRAMEWORKS, type FrameworkName } from './frameworks.js';
import { commentedYaml, completed, inSchemaOrder, treeOf } from './recipe-tree.js';
import { Unknown } from './table.js';

/** The top-level sections by which a framework's GRPO configs are known. */
const MARKS: Record<FrameworkName, readonly string[]> = {
  verl: ['actor_rollout_ref', 'algorithm'],
  'nemo-rl': ['grpo', 'loss_fn', 'policy'],
};
/** The sections of NeMo RL's other algorithms. */
const NOT_GRPO = ['sft', 'dpo', 'ppo', 'rm', 'distillation'];

function frameworkOf(root: Node): FrameworkName | undefined {
  const marked = (['verl', 'nemo-rl'] as const).find((name) => MARKS[name].some((key) => childOf(root, key)));
  const defaults = childOf(root, 'defaults');
  if (marked || !defaults) return marked;
  const entries = isList(defaults) ? defaults.value : [defaults];
  return entries.every(({ value }) => typeof value === 'string' && /\.ya?ml$/.test(value)) ? 'nemo-rl' : 'verl';
}

/** A verl user's file reaches verl's own through `hydra.searchpath`, from the working directory. */
function searchPath(root: Node): string[] {
  const entries = nodeAt(root, ['hydra', 'searchpath']);
  return (isList(entries) ? entries.value : []).flatMap(({ value }) => {
    return typeof value === 'string' && value.startsWith('file://') ? resolve(value.slice('file://'.length)) : [];
  });
}

/** An interpolation that cannot be resolved, such as a variable that only the cluster sets, is `???` in `tree`; `unresolved` says why. */
type Composed = { readonly name: FrameworkName; readonly tree: Node; readonly unresolved: readonly Problem[] };

/** Composes a file as its framework would. */
function compose(file: string, overrides: readonly string[], from?: FrameworkName): Composed {
  const path = resolve(file);
  const folders = [dirname(path)];
  const source = new Source(folders);
  if (!isFile(path)) fail(undefined, `there is no file ${displayPath(path)}`, 'name a NeMo RL or verl YAML file, and then its overrides');
  const { root, warnings } = source.read(path);
  if (childOf(root, 'recipe')) fail(root.origin, 'this file is a recipe already', 'recipe export goes the other way');
  const name = from ?? frameworkOf(root);
  if (!name) {
    const hint = `NeMo RL's have ${MARKS['nemo-rl'].join(' or ')}, and verl's ${MARKS.verl.join(' or ')}; --from names the framework`;
    throw new ConfigError([...warnings, { origin: root.origin, message: 'this is not a GRPO config of NeMo RL or verl', hint }]);
  }
  if (name === 'verl') folders.push(...searchPath(root));

  // The framework would go on with a curly quote as part of the value, but its author did not mean that.
  const typos: Problem[] = [];
  const dialect = name === 'verl' ? 'hydra' : 'nemo-rl';
  const composer = new Composer(path, { source, dialect, onWarning: (problem) => typos.push(problem) });
  const { resolution } = composer.draft(overrides);
  const tree = resolution.tree();
  if (typos.length > 0) throw new ConfigError(typos);
  const other = name === 'nemo-rl' && !childOf(tree, 'grpo') ? NOT_GRPO.find((key) => childOf(tree, key)) : undefined;
  if (other) fail(childOf(tree, other)!.origin, `this config is for NeMo RL's ${other}, and only GRPO can be imported`);
  if (!from && !MARKS[name].some((key) => childOf(tree, key))) {
    fail(root.origin, `this config has no ${MARKS[name].join(' or ')}, and only GRPO can be imported`);
  }
  return { name, tree, unresolved: resolution.problems };
}

export interface ImportOptions {
  readonly plugins: readonly Plugin[];
  /** Default: told from the file's sections. */
  readonly from?: FrameworkName;
}

export interface Imported extends Pick<Reading, 'account' | 'defaulted' | 'departures'> {
  readonly from: FrameworkName;
  /** The recipe's text. There is none unless there are no problems. */
  readonly recipe?: string;
  /** The keys that are left as `???`. */
  readonly missing: readonly string[];
  readonly problems: readonly Problem[];
}

/** Whether an interpolation in it could not be resolved. */
function failed(node: Node | undefined): boolean {
  return node !== undefined && walk(node).some(([, { value, interpolation }]) => value === MISSING && interpolation);
}

/** `shown` is `tree` without its secrets. */
function withoutSecret(entry: Entry, tree: Node, shown: Node): Entry {
  const [value, hidden] = [tree, shown].map((root) => toPlain(nodeAt(root, entry.key.split('.'))));
  return 'value' in entry && !isDeepStrictEqual(value, hidden) ? { ...entry, value: hidden } : entry;
}

/** Turns a NeMo RL or verl config into a recipe. A file that cannot be composed throws a `ConfigError`. */
export function importConfig(file: string, overrides: readonly string[], { plugins, from }: ImportOptions): Imported {
  const { name, tree, unresolved } = compose(file, overrides, from);
  const framework = FRAMEWORKS[name];
  const shown = withoutSecrets(tree as MapNode, process.env, false);
  const reading = new Reading(framework, tree);
  const { defaulted, departures } = reading;
  const account = reading.account.map((entry) => withoutSecret(entry, tree, shown));
  const isRead = ({ fate }: Entry): boolean => fate === 'mapped' || fate === 'unsupported' || fate === 'unknown';
  const needsUnresolved = account.some((entry) => isRead(entry) && failed(nodeAt(tree, entry.key.split('.'))));
  if (needsUnresolved && unresolved.length > 0) throw new ConfigError(unresolved);
  const catalog = new Catalog(plugins);
  // A row that was refused leaves its slot half set, which the schemas would only complain of again.
  const problems = reading.problems.length > 0 ? reading.problems : completed(reading, catalog).problems;

  const envs = catalog.names('env').join(', ');
  const settings = inSchemaOrder(
    new Map([
      ['recipe', { value: 1 }],
      ['paper.title', { value: `${basename(file)}, imported from ${framework.title}` }],
      ['paper.departures', { value: departures }],
      ['env', { value: new Unknown(`in place of the original's data and environment; one of your own, or one of: ${envs}`) }],
      // Both frameworks send the task's messages through the chat template.
      ['agent', { value: 'chat' }],
      ...reading.settings,
    ] as [string, { value: unknown }][]),
  );
  const missing = settings.filter(([, { value }]) => value instanceof Unknown).map(([key]) => key);
  const recipe = problems.length === 0 ? commentedYaml(mapText(treeOf(settings), referenceWriter(true))) : undefined;
  return { from: name, recipe, missing, account, defaulted, departures, problems };
}
