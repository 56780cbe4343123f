// Another framework's resolved config, as the rows of its table read it: by dotted key, with that framework's default for a key that the
// config leaves out.
import { entriesIn, isMap, keysReadBy, MISSING, nodeAt, toPlain, walk, type Node, type Origin, type Path } from '../../config/node.js';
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
function keyOf(path: Path): string {
  return path.map(String).map((step) => (/^[^.]+$/.test(step) ? step : JSON.stringify(step))).join('.');
}

export class Foreign {
  /** Every value in it. A list is one value. */
  readonly leaves: ReadonlyMap<string, Node>;

  constructor(
    readonly tree: Node,
    private readonly defaults: ReadonlyMap<string, Dependent>,
  ) {
    const values = walk(tree, [], isMap).filter(([path, node]) => path.length > 0 && entriesIn(node).length === 0);
    this.leaves = new Map(values.map(([path, node]) => [keyOf(path), node]));
  }

  node(key: string): Node | undefined {
    return nodeAt(this.tree, key.split('.'));
  }

  has(key: string): boolean {
    return this.node(key) !== undefined;
  }

  evaluate(value: Dependent): unknown {
    return typeof value === 'function' ? value(this) : value;
  }

  value(key: string): unknown {
    const node = this.node(key);
    return node ? toPlain(node) : (this.evaluate(this.defaults.get(key)) ?? null);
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
    return new Set(walk(this.tree).flatMap(([, node]) => keysReadBy(node)));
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
