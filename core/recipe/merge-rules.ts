// How recipes merge, beyond Hydra's rules: a name in a slot is short for `{plugin: name}`, choosing another plugin drops the slot's
// options, and a slot with several members takes a list or a map.
import type { MergePolicy, MergeStep } from '../config/merge.js';
import {
  childOf, isList, isMap, MISSING, nest, nodeAt, type Key, type ListNode, type MapNode, type Node, type Path,
} from '../config/node.js';
import { fail } from '../config/problem.js';
import { holdsSeveral } from '../plugin/slots.js';
import { defaultPlugin, isSlot, type Catalog, type PluginEntry } from './catalog.js';
import { withinStage } from './keys.js';

function isName(node: Node): boolean {
  return typeof node.value === 'string' && node.value !== MISSING;
}

/** A plugin's name as `{plugin: name}`. */
export function asChoice(node: Node): Node {
  return isName(node) ? nest(['plugin'], node) : node;
}

/** `[a, {b: options}]` or `a` as a map of members. */
export function membersOf(node: Node, slot: string): MapNode {
  const entries = (isList(node) ? node.value : [node]).flatMap((item): [Key, Node][] => {
    if (isMap(item)) return [...item.value];
    return isName(item)
      ? [[item.value as string, { value: new Map(), origin: item.origin }]]
      : fail(item.origin, `${slot} lists plugins by name`);
  });
  return { value: new Map(entries), origin: node.origin };
}

function listOf(members: MapNode): ListNode {
  return { value: [...members.value].map(([name, options]) => nest([name], options)), origin: members.origin };
}

export class RecipeRules implements MergePolicy {
  constructor(private readonly catalog: Catalog) {}

  step(path: Path, current: Node | undefined, incoming: Node, root: Node): MergeStep | undefined {
    const isStaged = path[0] === 'stages';
    if (isStaged && path.length === 2) return incoming.value === null && current ? 'remove' : undefined;
    const [slot, option, deeper] = withinStage(path);
    if (!isSlot(slot)) return undefined;

    if (holdsSeveral(slot)) {
      if (deeper !== undefined) return undefined;
      if (option === undefined) return isStaged ? this.stagedMembers(slot, current, incoming) : this.members(slot, current, incoming);
      // In a stage, the null must last until the stage is laid over the recipe.
      return incoming.value === null && current && !isStaged ? 'remove' : undefined;
    }
    if (option === undefined) {
      const inherited = isStaged ? nodeAt(root, [slot, 'plugin'])?.value : undefined;
      return this.single(slot, current, incoming, inherited ?? defaultPlugin(slot));
    }
    const pluginAt = (at: Path): PluginEntry | undefined => this.catalog.find(slot, nodeAt(root, [...at, 'plugin'])?.value);
    const [key, outer] = [path.at(-1)!, pluginAt(path.slice(0, -1))];
    if (outer?.wraps === key) return this.single(slot, current, incoming, defaultPlugin(key, outer.schema));
    // A stage may add a part to a plugin that the recipe chose.
    const combining = pluginAt(path.slice(0, -2)) ?? pluginAt(withinStage(path).slice(0, -2));
    return deeper !== undefined && combining?.combines === path.at(-2) ? this.single(slot, current, incoming, undefined) : undefined;
  }

  private single(slot: string, current: Node | undefined, given: Node, implied: unknown): MergeStep {
    const incoming = asChoice(given);
    const chosen = childOf(incoming, 'plugin');
    const replaced = childOf(current, 'plugin');
    const held = replaced?.value ?? implied;
    if (!isMap(current) || !chosen || !isName(chosen) || held === undefined || held === chosen.value) return { onto: current, incoming };
    const kept = new Map<Key, Node>();
    if (replaced) kept.set('plugin', replaced);
    const wraps = this.catalog.find(slot, chosen.value)?.wraps;
    if (wraps !== undefined) kept.set(wraps, current);
    return { onto: { value: kept, origin: current.origin }, incoming };
  }

  /** A list says which members there are, and in what order; those that stay keep their settings. */
  private members(slot: string, current: Node | undefined, given: Node): MergeStep | undefined {
    if (given.value === null) return { onto: undefined, incoming: { ...given, value: new Map() } };
    if (!isList(given) && !(isName(given) && !String(given.value).includes('${'))) return undefined;
    const incoming = membersOf(given, slot);
    const kept = [...incoming.value].map(([name, options]): [Key, Node] => [name, childOf(current, name) ?? options]);
    return { onto: { value: new Map(kept), origin: given.origin }, incoming };
  }

  /** A stage's list stays a list, since it must still replace the recipe's members. */
  private stagedMembers(slot: string, current: Node | undefined, incoming: Node): MergeStep | undefined {
    if (!current || !isMap(incoming) || isMap(current)) return isList(incoming) ? { onto: undefined, incoming } : undefined;
    const listed = current.value === null ? [] : membersOf(current, slot).value;
    const members = new Map(listed);
    for (const [name, options] of incoming.value) {
      const before = members.get(name);
      if (options.value === null) members.delete(name);
      else
        members.set(name, isMap(before) && isMap(options) ? { ...options, value: new Map([...before.value, ...options.value]) } : options);
    }
    return { onto: undefined, incoming: listOf({ value: members, origin: incoming.origin }) };
  }
}
