// The dotted keys of a composed recipe: which are set, where, and which of them interpolations read.
import { childOf, isMap, keysReadBy, nodeAt, walk, type Key, type Node, type Path } from '../config/node.js';

/** The values of a tree that are set as a whole: scalars, lists, empty maps and whatever an interpolation gives. */
export function leavesOf(node: Node, path: Path = []): [Path, Node][] {
  const isSection = (each: Node): boolean => isMap(each) && !each.interpolation && each.value.size > 0;
  return walk(node, path, isSection).filter(([, each]) => !isSection(each));
}

/** True when `key` is `section` or lies inside it. Both are dotted. */
export function isWithin(key: string, section: string): boolean {
  return key === section || key.startsWith(`${section}.`);
}

/** `stages.<name>.<key>` as `<key>`. Any other path stays as it is. */
export function withinStage<Step extends Key>(path: readonly Step[]): readonly Step[] {
  return path[0] === 'stages' ? path.slice(2) : path;
}

/** The node that says where a dotted key was set. A slot is set where its plugin is named. */
export function settingAt(tree: Node, key: string): Node | undefined {
  const node = nodeAt(tree, key.split('.'));
  return childOf(node, 'plugin') ?? node;
}

/** The keys that interpolations read, in any stage. The text counts too: it names the keys that a reference only passes through. */
export function keysRead(trees: readonly Node[]): string[] {
  const nodes = trees.flatMap((tree) => walk(tree));
  const keys = nodes.flatMap(([, node]) => [...keysReadBy(node), ...(node.interpolation?.text.match(/\bvars(\.[\w-]+)*/g) ?? [])]);
  return [...new Set(keys.map((key) => key.replace(/^stages\.[^.]+\./, '')))];
}

export function isRead(key: string, read: readonly string[]): boolean {
  return read.some((other) => isWithin(key, other) || isWithin(other, key));
}
