import { isContainer, isMap, MISSING, nodeAt, pathText, toPlain, type Node, type Origin } from '../../config/node.js';
import { formatJson } from '../../config/print.js';
import { abridge, ConfigError, fail } from '../../config/problem.js';

/** A value, or how it follows from other keys. */
export type Dependent = unknown | ((theirs: Foreign) => unknown);

/** A setting that changes the mathematics in a way that no recipe can. */
export class Unsupported extends ConfigError {
  constructor(
    readonly key: string,
    node: Node | undefined,
    value: string,
    readonly what: string,
    /** The override that does without it. */
    way: string,
  ) {
    const message = `${key} is ${node ? '' : 'by default '}${abridge(value, 60)}, which is unsupported: ${what}`;
    super([{ origin: node?.origin, message, hint: `it changes the mathematics; to import without it, add the override ${way}` }]);
  }
}

/** A key that holds a dot is quoted, so that it cannot pass for a nested one. */
function leavesOf(node: Node, prefix: string): [string, Node][] {
  if (!isMap(node) || node.value.size === 0) return prefix === '' ? [] : [[prefix, node]];
  return [...node.value].flatMap(([key, child]) => {
    const step = /^[^.]+$/.test(String(key)) ? String(key) : JSON.stringify(String(key));
    return leavesOf(child, prefix === '' ? step : `${prefix}.${step}`);
  });
}

function keysReadBy(node: Node): string[] {
  const own = (node.interpolation?.reads ?? []).flatMap((read) => (read.kind === 'key' ? pathText(read.path) : []));
  return isContainer(node) ? [...own, ...[...node.value.values()].flatMap(keysReadBy)] : own;
}

/** Another framework's resolved config, by dotted key. A key that it leaves out has that framework's default. */
export class Foreign {
  /** Every value in it. A list is one value. */
  readonly leaves: ReadonlyMap<string, Node>;

  constructor(
    readonly tree: Node,
    private readonly defaults: ReadonlyMap<string, Dependent>,
  ) {
    this.leaves = new Map(leavesOf(tree, ''));
  }

  node(key: string): Node | undefined {
    return nodeAt(this.tree, key.split('.'));
  }

  has(key: string): boolean {
    return this.node(key) !== undefined;
  }

  settle(value: Dependent): unknown {
    return typeof value === 'function' ? value(this) : value;
  }

  value(key: string): unknown {
    const node = this.node(key);
    return node ? toPlain(node) : (this.settle(this.defaults.get(key)) ?? null);
  }

  /** Null, or left as `???`. */
  isUnset(key: string): boolean {
    return this.value(key) === null || this.value(key) === MISSING;
  }

  number(key: string): number {
    const value = this.value(key);
    return typeof value === 'number' && !Number.isNaN(value) ? value : this.mistyped(key, 'a number');
  }

  numberOrNull(key: string): number | null {
    return this.isUnset(key) ? null : this.number(key);
  }

  flag(key: string): boolean {
    const value = this.value(key) ?? false;
    return typeof value === 'boolean' ? value : this.mistyped(key, 'true or false');
  }

  names(key: string): string[] {
    const value = this.value(key) ?? [];
    return Array.isArray(value) && value.every((name) => typeof name === 'string') ? value : this.mistyped(key, 'a list of names');
  }

  /** What `options` holds for the key's value. Any other value is refused in favour of the first. */
  choice<T>(key: string, what: string, options: Readonly<Record<string, T>>): T {
    const name = String(this.value(key));
    if (Object.hasOwn(options, name)) return options[name]!;
    const names = Object.keys(options);
    return this.refuse(key, `the ${what} can be ${names.join(', ')}`, names[0]);
  }

  /** Whether `key` is written as a reference to `other`. */
  follows(key: string, other: string): boolean {
    return this.node(key)?.interpolation?.text === `\${${other}}`;
  }

  /** The keys that other keys' interpolations read. */
  interpolated(): Set<string> {
    return new Set(keysReadBy(this.tree));
  }

  origin(key: string): Origin | undefined {
    return (this.leaves.get(key) ?? this.node(key))?.origin;
  }

  /** `instead` is the text of a value that is supported; without one, the key has to go. */
  refuse(key: string, what: string, instead?: string): never {
    const node = this.leaves.get(key) ?? this.node(key);
    const way = instead === undefined ? `'~${key}'` : `${node ? '' : '+'}${key}=${instead}`;
    throw new Unsupported(key, node, node ? formatJson(node) : JSON.stringify(this.value(key)), what, way);
  }

  private mistyped(key: string, wanted: string): never {
    const node = this.node(key);
    return fail(node?.origin, `${key} must be ${wanted}, not ${node ? abridge(formatJson(node), 60) : 'absent'}`);
  }
}
