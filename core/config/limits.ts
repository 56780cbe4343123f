// The limits that keep a config from taking unbounded time or memory, and the size of a tree that is held against them.
import { isContainer, isInterpolation, type Node } from './node.js';

export const LIMITS = {
  fileBytes: 4 * 2 ** 20,
  /** Within which a pipe that is read as a file must end. */
  pipeSeconds: 10,
  /** Levels of maps and lists, of brackets in one value, and of files that include each other. */
  depth: 100,
  /** Values in a config once its aliases and interpolations are expanded. */
  values: 1_000_000,
  /** Characters of text in a config once it is expanded. */
  characters: 32 * 2 ** 20,
  /** Interpolations and containers that wait for each other. */
  references: 250,
  /** Expressions evaluated in resolving one config. */
  steps: 2_000_000,
  files: 10_000,
  sweepPoints: 100_000,
  intDigits: 4300,
} as const;

/** The size of a tree as it would print: a shared subtree counts each time that it appears. */
export interface Extent {
  readonly values: number;
  readonly characters: number;
  readonly depth: number;
  readonly interpolates: boolean;
}

export type Extents = WeakMap<object, Extent>;

const known: Extents = new WeakMap();

export function extentOf(node: Node, cache: Extents = known): Extent {
  if (!isContainer(node)) {
    const characters = typeof node.value === 'string' ? node.value.length : 0;
    return { values: 1, characters, depth: 0, interpolates: isInterpolation(node.value) };
  }
  const cached = cache.get(node.value);
  if (cached) return cached;
  const total = { values: 1, characters: 0, depth: 1, interpolates: false };
  node.value.forEach((child: Node, key: unknown) => {
    const extent = extentOf(child, cache);
    total.values += extent.values;
    total.characters += extent.characters + (typeof key === 'string' ? key.length : 0);
    total.depth = Math.max(total.depth, extent.depth + 1);
    total.interpolates ||= extent.interpolates;
  });
  cache.set(node.value, total);
  return total;
}

/** Which limit a tree passes, as the end of a sentence. */
export function excessOf({ values, characters, depth }: Extent): string | undefined {
  if (values > LIMITS.values) return `expands to more than the limit of ${LIMITS.values} values`;
  if (characters > LIMITS.characters) return `expands to more than the limit of ${LIMITS.characters} characters`;
  return depth > LIMITS.depth ? `is nested deeper than the limit of ${LIMITS.depth} levels` : undefined;
}
