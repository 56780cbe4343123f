import { dirname, resolve } from 'node:path';
import { Composer } from '../config/composer.js';
import { type Node, childOf, isList, nodeAt } from '../config/node.js';
import { parseAssignments } from '../config/override.js';
import { ConfigError, type Problem, displayPath, fail } from '../config/problem.js';
import { Source, isFile } from '../config/source.js';
import { applyOverride } from '../config/update.js';
import type { FrameworkName } from './frameworks.js';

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

export interface Opened {
  readonly name: FrameworkName;
  /** An interpolation that cannot be resolved, such as a variable that only the cluster sets, is `???` here. */
  readonly tree: Node;
  /** Why those could not be resolved. */
  readonly unresolved: readonly Problem[];
}

/** Composes a file as its framework would. */
export function openForeign(file: string, overrides: readonly string[], from?: FrameworkName): Opened {
  const path = resolve(file);
  const folders = [dirname(path)];
  const source = new Source(folders);
  if (!isFile(path)) fail(undefined, `there is no file ${displayPath(path)}`, 'name a NeMo RL or verl YAML file, and then its overrides');
  const { root, oddities } = source.read(path);
  if (childOf(root, 'recipe')) fail(root.origin, 'this file is a recipe already', 'recipe export goes the other way');
  const name = from ?? frameworkOf(root);
  if (!name) {
    const hint = `NeMo RL's have ${MARKS['nemo-rl'].join(' or ')}, and verl's ${MARKS.verl.join(' or ')}; --from names the framework`;
    throw new ConfigError([...oddities, { origin: root.origin, message: 'this is not a GRPO config of NeMo RL or verl', hint }]);
  }
  if (name === 'verl') folders.push(...searchPath(root));

  // The framework would go on with a curly quote as part of the value, but its author did not mean that.
  const slips: Problem[] = [];
  const dialect = name === 'verl' ? 'hydra' : 'nemo-rl';
  const composer = new Composer(path, { source, dialect, onWarning: (problem) => slips.push(problem) });
  const assignments = parseAssignments(overrides);
  const { tree: merged, values, choices } = composer.mergeFiles(assignments);
  const overridden = values.reduce((config, override) => applyOverride(config, override, composer.rules), merged);
  const resolution = composer.resolution(overridden, assignments, choices);
  const tree = resolution.tree();
  if (slips.length > 0) throw new ConfigError(slips);
  const other = name === 'nemo-rl' && !childOf(tree, 'grpo') ? NOT_GRPO.find((key) => childOf(tree, key)) : undefined;
  if (other) fail(childOf(tree, other)!.origin, `this config is for NeMo RL's ${other}, and only GRPO can be imported`);
  if (!from && !MARKS[name].some((key) => childOf(tree, key))) {
    fail(root.origin, `this config has no ${MARKS[name].join(' or ')}, and only GRPO can be imported`);
  }
  return { name, tree, unresolved: resolution.problems };
}
