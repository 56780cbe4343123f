// A resolved config as `recipe-rl/config` hands it out: its values, and where each came from.
import { childOf, historyOf, isMap, nodeAt, pathText, toPlain, type Node, type Origin, type Path, type Read } from './node.js';
import { formatJson, formatYaml } from './print.js';

/** One file line or override that set a key, and what it wrote. */
export interface Setting {
  readonly origin: Origin;
  readonly value: unknown;
}

export interface Provenance {
  readonly key: string;
  readonly value: unknown;
  /** Oldest first; the last one holds. */
  readonly history: readonly Setting[];
  /** When the value, or a map or list around it, was written as an interpolation: its text, and what it consulted. */
  readonly interpolation?: { readonly key: string; readonly text: string; readonly reads: readonly Read[] };
}

/** Splits a dotted key at the dots that are not part of a key's own name. */
export function pathIn(node: Node | undefined, steps: readonly string[]): Path | undefined {
  if (!node || steps.length === 0) return node && [];
  for (let length = 1; length <= steps.length; length++) {
    const name = steps.slice(0, length).join('.');
    const key = isMap(node) && !node.value.has(name) && /^-?\d+$/.test(name) ? BigInt(name) : name;
    const rest = pathIn(childOf(node, key), steps.slice(length));
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** A resolved config. */
export class Config {
  constructor(readonly tree: Node) {}

  /** A fresh plain copy of the whole config, or of the value at a key. */
  get(key: string | Path = []): unknown {
    const path = this.pathOf(key);
    return path && toPlain(nodeAt(this.tree, path)!);
  }

  origin(key: string | Path): Provenance | undefined {
    const path = this.pathOf(key);
    if (!path) return undefined;
    const node = nodeAt(this.tree, path)!;
    const history = historyOf(node).map((step) => ({ origin: step.origin, value: step.interpolation?.text ?? toPlain(step) }));
    const holder = path.map((_, i) => path.slice(0, i + 1)).find((prefix) => nodeAt(this.tree, prefix)!.interpolation);
    const interpolation = holder && { key: pathText(holder), ...nodeAt(this.tree, holder)!.interpolation! };
    return { key: pathText(path), value: toPlain(node), history, ...(interpolation && { interpolation }) };
  }

  /** Keeps ints and floats apart, and keys in order. */
  format(syntax: 'json' | 'yaml'): string {
    return syntax === 'json' ? formatJson(this.tree) : formatYaml(this.tree);
  }

  private pathOf(key: string | Path): Path | undefined {
    return typeof key === 'string' ? pathIn(this.tree, key.split('.')) : nodeAt(this.tree, key) && key;
  }
}
