// Applies an override of a value (`key=`, `+key=`, `++key=`, `~key`) to the merged files. defaults-list.ts applies those of groups.
import { refuseMalformed } from './interpolation.js';
import { failOnMixedContainers, failOnNewKey, merge, type MergeOptions } from './merge.js';
import {
  childOf, emptyMap, isContainer, isInterpolation, isList, isMap, keysIn, MISSING, nest, nodeAt, pathText, succeed, withChild, withoutPath,
  type ListNode, type MapNode, type Node, type Path,
} from './node.js';
import type { Assignment } from './override.js';
import { abridge, fail } from './problem.js';
import { equal, nodeOf, represent, valueOf } from './python.js';
import { Absence, Resolution } from './resolve.js';
import { locating } from './scanner.js';
import { suggestion } from './suggest.js';

/** The resolved value at the override's key; undefined when it is absent or `???`. */
function currentValue(root: MapNode, { path, origin }: Assignment, options: MergeOptions, deep: boolean): Node | undefined {
  const resolution = new Resolution(root, options.environment);
  return locating(origin, () => {
    const found = resolution.select(pathText(path), resolution.root);
    if (found instanceof Absence) return undefined;
    const target = resolution.follow(found);
    if (target.node.value === MISSING) return undefined;
    return deep ? resolution.wholeTree(target) : target.node;
  });
}

/** The path of the map or list that holds the override's key. Hydra follows interpolations to it, and deletes there. */
function holderOf(root: MapNode, { path }: Assignment, options: MergeOptions): Path {
  if (options.policy) return path.slice(0, -1);
  const resolution = new Resolution(root, options.environment);
  return path.slice(0, -1).reduce<Path>((outer, key) => {
    const here = [...outer, key];
    const place = isInterpolation(nodeAt(root, here)?.value) ? resolution.placeAt(here) : undefined;
    return place ? resolution.follow(place).path : here;
  }, []);
}

function remove(root: MapNode, override: Assignment, options: MergeOptions): MapNode {
  const { path, origin, value } = override;
  const key = pathText(path);
  const holder = holderOf(root, override, options);
  const parent = nodeAt(root, holder);
  const written = childOf(parent, path.at(-1)!);
  if (!written) fail(origin, `cannot delete ${key}: it is not set`, suggestion(path.at(-1)!, keysIn(parent), 'its neighbours are'));
  if (!options.policy || value !== null) {
    const current = currentValue(root, override, options, value !== null);
    if (!current || current.value === null) fail(origin, `cannot delete ${key}: it has no value`);
    if (value !== null && !equal(value, valueOf(current))) {
      // As written, since what an interpolation gives may be a secret.
      fail(origin, `cannot delete ${key}: it is ${abridge(represent(valueOf(written)))}, not ${abridge(represent(value))}`);
    }
  }
  return withoutPath(root, [...holder, path.at(-1)!]);
}

/** Sets the key below `parent`, which stands at `path[0..depth)`. Whatever is in the way becomes a map. */
function assign(parent: MapNode | ListNode, depth: number, override: Assignment, incoming: Node, options: MergeOptions): Node {
  const { path, origin } = override;
  const key = path[depth]!;
  const here = path.slice(0, depth + 1);
  const current = childOf(parent, key);
  if (!current && isList(parent)) {
    fail(
      origin,
      `${pathText(here)} does not exist: ${pathText(here.slice(0, -1))} is a list of ${parent.value.length}`,
      'give an index, counted from 0',
    );
  }
  if (!current && options.closed) failOnNewKey(here, parent, incoming);
  if (depth < path.length - 1) {
    const inner = isContainer(current) ? current : (succeed(current, emptyMap(origin)) as MapNode);
    return withChild(parent, key, assign(inner, depth + 1, override, incoming, options));
  }
  if (isContainer(current) && isContainer(incoming) && isMap(current) !== isMap(incoming)) failOnMixedContainers(path, current, incoming);
  if (!isMap(current) || !isMap(incoming)) return withChild(parent, key, succeed(current, incoming));
  const merged = merge({ value: new Map([[key, current]]), origin }, nest([key], incoming), options);
  return withChild(parent, key, childOf(merged, key));
}

function extended(root: MapNode, override: Assignment, items: Node, options: MergeOptions): Node {
  const written = nodeAt(root, override.path);
  const list = isList(written) ? written : currentValue(root, override, options, false);
  if (!isList(list))
    fail(override.origin, `cannot extend ${pathText(override.path)}: it is not set to a list`, 'give the whole list: [a,b]');
  return { value: [...list.value, ...(items as ListNode).value], origin: override.origin };
}

/** Applies one override of a value. */
export function applyOverride(root: MapNode, override: Assignment, options: MergeOptions): MapNode {
  const { action, path, origin } = override;
  if (override.package !== undefined) fail(origin, `${override.key} is not a config group, so it takes no @package`);
  if (action === 'delete') return remove(root, override, options);
  const given = nodeOf(override.value, origin);
  if (!options.policy) refuseMalformed([given], path);
  const incoming = override.extends ? extended(root, override, given, options) : given;
  const entersList = path.some((_, depth) => isList(nodeAt(root, path.slice(0, depth))));
  if (options.policy) {
    if (!entersList) return merge(root, nest(path, incoming), options);
    return assign(root, 0, override, incoming, { environment: options.environment }) as MapNode;
  }
  if (action === 'add' && !isContainer(incoming) && (currentValue(root, override, options, false)?.value ?? null) !== null) {
    const bare = origin.text.slice(1);
    fail(origin, `cannot add ${override.key}: it is already set`, `to change it, write ${bare}; to add or change it, ++${bare}`);
  }
  const rules = { ...options, closed: action === 'set' };
  // From the root, so that the merge can follow interpolations.
  if (!entersList && isMap(incoming) && isMap(nodeAt(root, path))) return merge(root, nest(path, incoming), rules);
  return assign(root, 0, override, incoming, rules) as MapNode;
}
