// Walks a traced graph: its nodes in order, and the values of its symbolic sizes for given feeds.
import { valueOf, type Dim } from './shape.js';
import type { Tensor } from './tensor.js';

/**
 * Every node that the roots depend on, each after its inputs, but none behind a leaf or within a region.
 * A loop, since a deep model would overflow the call stack.
 */
export function dependencies(roots: readonly Tensor[], isLeaf: (tensor: Tensor) => boolean = () => false): Tensor[] {
  const order: Tensor[] = [];
  const seen = new Set<Tensor>();
  const stack = roots.toReversed().map((node) => ({ node, expanded: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, expanded } = top;
    if (expanded) order.push(node);
    else if (!seen.has(node)) {
      seen.add(node);
      const sources = isLeaf(node) ? [] : node.inputs;
      stack.push({ node, expanded: true }, ...sources.toReversed().map((source) => ({ node: source, expanded: false })));
    }
  }
  return order;
}

/** The shape of each of a graph's inputs. */
export type Shapes = Readonly<Record<string, { readonly shape: readonly number[] }>>;

/** For a graph with these `inputs`: the value of any size, given its feeds. A size that no feed has counts as 1. */
export function sizesUnder(inputs: readonly Tensor[], feeds: Shapes): (dim: Dim) => number {
  const symbols: Record<string, number> = {};
  for (const { attributes, shape } of inputs) {
    shape.forEach((dim, axis) => {
      if (typeof dim === 'string') symbols[dim] = Math.max(symbols[dim] ?? 1, feeds[attributes.name!]?.shape[axis] ?? 1);
    });
  }
  return (dim) => (typeof dim === 'number' ? dim : (symbols[dim] ??= valueOf(dim, symbols)));
}
