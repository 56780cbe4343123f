// The tree that holds a config. Each value is a node that knows where it was written and what it replaced.
/** An int is a `bigint` and a float is a `number`, so that `1` and `1.0` stay apart. */
export type Scalar = null | boolean | bigint | number | string;
export type Key = Exclude<Scalar, null>;
export type Entries = ReadonlyMap<Key, Node>;
export type Path = readonly Key[];

export type Origin =
  | { readonly kind: 'file'; readonly file: string; readonly line: number; readonly column: number }
  | { readonly kind: 'override'; readonly text: string }
  | { readonly kind: 'other'; readonly label: string };

/** One thing that an interpolation consulted. */
export type Read =
  | { readonly kind: 'key'; readonly path: Path }
  | { readonly kind: 'resolver'; readonly name: string }
  | { readonly kind: 'env'; readonly name: string };

/** A value and where it was written. Nodes are never changed, so trees share them. */
export interface Node {
  readonly value: Scalar | readonly Node[] | Entries;
  readonly origin: Origin;
  /** What stood at this key before. */
  readonly previous?: Node;
  /** In a resolved tree, on a value that was written as an interpolation. */
  readonly interpolation?: { readonly text: string; readonly reads: readonly Read[] };
}

export interface MapNode extends Node {
  readonly value: Entries;
}

export interface ListNode extends Node {
  readonly value: readonly Node[];
}

export const MISSING = '???';

export function isMap(node: Node | undefined): node is MapNode {
  return node?.value instanceof Map;
}

export function isList(node: Node | undefined): node is ListNode {
  return Array.isArray(node?.value);
}

export function isContainer(node: Node | undefined): node is MapNode | ListNode {
  return typeof node?.value === 'object' && node.value !== null;
}

export function isInterpolation(value: unknown): value is string {
  return typeof value === 'string' && value.includes('${');
}

export function emptyMap(origin: Origin): MapNode {
  return { value: new Map(), origin };
}

/** A map's entry, or a list's item by an index that may be written as text. */
export function childOf(node: Node | undefined, key: Key): Node | undefined {
  if (isMap(node)) return node.value.get(key);
  return isList(node) && /^\d+$/.test(String(key)) ? node.value[Number(key)] : undefined;
}

export function nodeAt(node: Node | undefined, path: Path): Node | undefined {
  return path.reduce(childOf, node);
}

/** A copy of `parent` with one child set, or removed when `child` is undefined. */
export function withChild<Parent extends MapNode | ListNode>(parent: Parent, key: Key, child: Node | undefined): Parent {
  if (isList(parent)) {
    return { ...parent, value: child ? parent.value.with(Number(key), child) : parent.value.toSpliced(Number(key), 1) };
  }
  const entries = new Map(parent.value as Entries);
  if (child) entries.set(key, child);
  else entries.delete(key);
  return { ...parent, value: entries };
}

/** A copy of `node` without the value at `path`. */
export function withoutPath<Root extends Node>(node: Root, [key, ...rest]: Path): Root {
  const child = childOf(node, key!);
  return child && isContainer(node) ? withChild(node, key!, rest.length > 0 ? withoutPath(child, rest) : undefined) : node;
}

/** A map's entries; anything else has none. */
export function entriesIn(node: Node | undefined): [Key, Node][] {
  return isMap(node) ? [...node.value] : [];
}

export function keysIn(node: Node | undefined): string[] {
  return entriesIn(node).map(([key]) => String(key));
}

/** A copy of a map or list with each child changed. A scalar stays as it is. */
export function mapChildren(node: Node, change: (child: Node, key: Key) => Node): Node {
  if (isMap(node)) return { ...node, value: new Map([...node.value].map(([key, child]) => [key, change(child, key)])) };
  return isList(node) ? { ...node, value: node.value.map(change) } : node;
}

/** A copy of a tree with all text changed. */
export function mapText(node: Node, change: (text: string) => string): Node {
  return typeof node.value === 'string' ? { ...node, value: change(node.value) } : mapChildren(node, (child) => mapText(child, change));
}

/** `node`, which stands at `path`, and all below it, parents first. Only the maps and lists that pass `enters` are opened. */
export function walk(node: Node, path: Path = [], enters: (container: Node) => boolean = () => true): [Path, Node][] {
  const found: [Path, Node][] = [];
  const visit = (here: Node, at: Path): void => {
    found.push([at, here]);
    if (isContainer(here) && enters(here)) here.value.forEach((child: Node, key: Key) => visit(child, [...at, key]));
  };
  visit(node, path);
  return found;
}

/** The dotted keys that a node's own interpolation read. */
export function keysReadBy({ interpolation }: Node): string[] {
  return (interpolation?.reads ?? []).flatMap((read) => (read.kind === 'key' ? pathText(read.path) : []));
}

/** `node` wrapped in one map per key of `path`. */
export function nest(path: Path, node: Node): Node {
  return path.reduceRight<Node>((inner, key) => ({ value: new Map([[key, inner]]), origin: node.origin }), node);
}

/** Every node that has stood at a key, oldest first. */
export function historyOf(node: Node | undefined): Node[] {
  const history: Node[] = [];
  for (let step = node; step; step = step.previous) history.push(step);
  return history.reverse();
}

/** `node` as the successor of `previous`. Its own history stays between the two. */
export function succeed(previous: Node | undefined, node: Node): Node {
  if (!previous) return node;
  return historyOf(node).reduce((before, step) => ({ ...step, previous: before }), previous);
}

export function pathText(path: Path): string {
  return path.join('.');
}

/** Maps become objects and ints become numbers; an int that a number cannot hold stays a `bigint`. */
export function toPlain(node: Node | undefined): unknown {
  // fromEntries defines own properties, so `__proto__` is only a key.
  if (isMap(node)) return Object.fromEntries([...node.value].map(([key, child]) => [String(key), toPlain(child)]));
  if (isList(node)) return node.value.map(toPlain);
  return typeof node?.value === 'bigint' && Number.isSafeInteger(Number(node.value)) ? Number(node.value) : node?.value;
}

/** Whole numbers become ints. Undefined entries are left out. */
export function fromPlain(value: unknown, origin: Origin): Node {
  if (Array.isArray(value)) return { value: value.map((item) => fromPlain(item, origin)), origin };
  if (typeof value === 'object' && value !== null) {
    const entries = Object.entries(value).filter(([, child]) => child !== undefined);
    return { value: new Map(entries.map(([key, child]) => [key, fromPlain(child, origin)])), origin };
  }
  return { value: Number.isSafeInteger(value) ? BigInt(value as number) : ((value ?? null) as Scalar), origin };
}
