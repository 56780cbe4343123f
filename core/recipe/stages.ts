// Gives each stage its whole config: the recipe's files, then the stage's own keys, then the overrides. `key=…` reaches every stage, and
// `stages.<name>.key=…` one.
import { applyOverride } from '../config/apply-override.js';
import type { Layer } from '../config/composer.js';
import { merge, type MergeOptions } from '../config/merge.js';
import {
  childOf, emptyMap, entriesIn, historyOf, isList, isMap, keysIn, nest, nodeAt, withChild, type MapNode, type Node,
} from '../config/node.js';
import type { Assignment } from '../config/override.js';
import { collecting, fail, type Problem } from '../config/problem.js';
import { suggestion } from '../config/suggest.js';
import { holdsSeveral } from '../plugin/slots.js';
import { defaultPlugin, isSlot, propertyOf, type Catalog } from './catalog.js';
import { fillDefaults } from './fill-defaults.js';

export const ONLY_STAGE = 'train';

/** A stage's name is also a folder's. */
export const STAGE_NAME = /^[A-Za-z_][\w-]*$/;

export interface Layout {
  /** The recipe without its stages. */
  readonly base: MapNode;
  /** Each stage's whole config, with its `from`. Empty when the recipe has no stages. */
  readonly stages: ReadonlyMap<string, MapNode>;
  /** What was laid over the files, in order: for each stage, and under the empty name for the recipe. */
  readonly layers: ReadonlyMap<string, readonly Layer[]>;
}

interface Context {
  readonly rules: MergeOptions;
  readonly catalog: Catalog;
  /** A lock file's stage holds whole sections, which replace the recipe's. */
  readonly isLock: boolean;
  readonly problems: Problem[];
}

/** True for `stages.<name>.<key>`, which applies to that stage's whole config. */
function reachesStage({ path }: Assignment): boolean {
  return path[0] === 'stages' && path.length > 2 && path[2] !== 'from';
}

const stageNames = (tree: Node): string[] => keysIn(childOf(tree, 'stages'));

/** Applies what an override does to the `stages` map itself: adding and removing stages and their own keys. */
function editStages(tree: MapNode, override: Assignment, rules: MergeOptions): MapNode {
  const { action, path, origin } = override;
  const name = path[1];
  const names = stageNames(tree);
  const isKnown = name === undefined || names.includes(name) || (names.length === 0 && name === ONLY_STAGE);
  if (!isKnown && (action === 'set' || action === 'delete')) {
    fail(origin, `${name} is not a stage of this recipe`, suggestion(name, names.length > 0 ? names : [ONLY_STAGE], 'stages'));
  }
  if (!reachesStage(override)) return applyOverride(tree, override, rules);
  const withStage = names.includes(name!) ? tree : merge(tree, nest(path.slice(0, 2), emptyMap(origin)), rules);
  return action === 'delete' && !removesMember(override) ? applyOverride(withStage, override, rules) : withStage;
}

function removesMember({ path }: Assignment): boolean {
  return isSlot(path[2]) && holdsSeveral(path[2]) && path.length <= 4;
}

/** A stage that starts from a removed one starts where that one would have. */
function startOf(stage: MapNode, names: readonly string[], former: readonly Node[]): Node | undefined {
  let from = childOf(stage, 'from');
  const seen = new Set(names);
  while (typeof from?.value === 'string' && !seen.has(from.value)) {
    const name = from.value;
    const removed = former.map((stages) => childOf(stages, name)).findLast(isMap);
    if (!removed) break;
    seen.add(name);
    from = childOf(removed, 'from');
  }
  return from;
}

function overlay(base: MapNode, name: string, own: Node, { rules, isLock }: Context): MapNode {
  if (!STAGE_NAME.test(name)) fail(own.origin, `${name} cannot name a stage`, 'use letters, digits, _ and -, starting with a letter');
  if (!isMap(own)) fail(own.origin, `stages.${name} must be a map of the stage's own keys`, `for a stage with none, write ${name}: {}`);
  const nested = childOf(own, 'stages');
  if (nested) fail(nested.origin, `stages.${name} cannot have stages of its own`);
  return isLock ? { ...base, value: new Map([...base.value, ...own.value]) } : merge(base, own, rules);
}

function knowsOption(tree: Node, [slot, option]: readonly string[], catalog: Catalog): boolean {
  const name = nodeAt(tree, [slot!, 'plugin'])?.value ?? defaultPlugin(slot!);
  const plugin = catalog.find(slot!, name);
  return !plugin || propertyOf(plugin.schema, option!) !== undefined;
}

/** The configs that an override for all stages applies to: `lora.rank=4` passes over a stage with `lora: none`. */
function reachOf(override: Assignment, trees: ReadonlyMap<string, MapNode>, catalog: Catalog): string[] {
  const { action, path } = override;
  const isOption = isSlot(path[0]) && !holdsSeveral(path[0]) && path.length > 1 && path[1] !== 'plugin';
  const fits = (tree: Node): boolean =>
    action === 'delete' ? nodeAt(tree, path) !== undefined : !isOption || knowsOption(tree, path, catalog);
  const fitting = [...trees].filter(([, tree]) => fits(tree)).map(([name]) => name);
  const fitsSomeStage = fitting.some((name) => name !== '') || trees.size === 1;
  return fitting.length > 0 && fitsSomeStage ? fitting : [...trees.keys()];
}

/** `optimizer.betas.1=` and `extend_list` also reach a list that only a schema's default gives. */
function withDefaultList(tree: MapNode, override: Assignment, { catalog, rules }: Context): MapNode {
  const index = override.path.findIndex((step) => /^\d+$/.test(step));
  const path = index < 0 ? override.path : override.path.slice(0, index);
  if ((index < 0 && !override.extends) || nodeAt(tree, path)) return tree;
  const list = nodeAt(fillDefaults(tree, catalog, rules.environment), path);
  return isList(list) ? merge(tree, nest(path, list), rules) : tree;
}

/** Lays each stage over the merged files, and then the overrides, from left to right, over every stage. */
export function layOut(files: MapNode, overrides: readonly Assignment[], context: Context): Layout {
  const { rules, catalog, problems } = context;
  const attempt = (tree: MapNode, change: () => MapNode): MapNode => collecting(problems, change) ?? tree;
  const former = historyOf(childOf(files, 'stages'));
  let edited = files;
  for (const override of overrides.filter(({ path }) => path[0] === 'stages')) {
    edited = attempt(edited, () => editStages(edited, override, rules));
    former.push(childOf(edited, 'stages') ?? emptyMap(override.origin));
  }
  const stages = childOf(edited, 'stages');
  if (stages && stages.value !== null && !isMap(stages))
    fail(stages.origin, 'stages must be a map, from the name of each stage to its keys');

  const base = withChild(edited, 'stages', undefined);
  // The recipe itself goes under the empty name.
  const trees = new Map([['', base]]);
  const layers = new Map<string, Layer[]>();
  const lay = (name: string, layer: Layer): void => {
    trees.set(name, layer.tree);
    layers.set(name, [...(layers.get(name) ?? []), layer]);
  };
  for (const [key, own] of entriesIn(stages)) {
    const tree = attempt(base, () => overlay(base, String(key), own, context));
    const from = isMap(own) ? startOf(own, stageNames(edited), former) : undefined;
    lay(String(key), { cause: own.origin, note: `stage ${key}`, tree: withChild(tree, 'from', from) });
  }

  const pinned = new Set<string>();
  const apply = (name: string, override: Assignment): void => {
    const tree = trees.get(name);
    if (!tree) return;
    const changed = attempt(tree, () => applyOverride(withDefaultList(tree, override, context), override, rules));
    lay(name, { cause: override.origin, tree: changed });
  };
  for (const override of overrides) {
    const { action, key, path } = override;
    if (path[0] !== 'stages') {
      for (const name of reachOf(override, trees, catalog)) if (!pinned.has(`stages.${name}.${key}`)) apply(name, override);
    } else if (reachesStage(override) && (action !== 'delete' || removesMember(override))) {
      apply(path[1]!, { ...override, path: path.slice(2) });
      pinned.add(key);
    }
  }
  const sharedFolder = nodeAt(trees.get(''), ['run', 'dir']);
  for (const [name, tree] of context.isLock ? [] : trees) {
    const folder = nodeAt(tree, ['run', 'dir']);
    if (folder && folder.value !== sharedFolder?.value) {
      problems.push({ origin: folder.origin, message: `stage ${name} cannot set run.dir`, hint: 'all stages share one run folder' });
    }
  }
  return { base: trees.get('')!, stages: new Map([...trees].slice(1)), layers };
}
