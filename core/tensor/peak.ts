// The most memory that a graph takes at one moment, found by following ONNX Runtime's order and its reuse of buffers.
import { BYTES } from './data.js';
import { dependencies, sizesUnder, type Shapes } from './graph.js';
import type { Tensor } from './index.js';

type Sizes = (tensor: Tensor) => number;

/** A buffer of `like`'s size that is held from one step to another. */
interface Buffer {
  readonly like: Tensor;
  readonly from: number;
  to: number;
}

const VIEWS = new Set(['Reshape', 'Identity', 'Custom']);
const WITHOUT_VALUES = new Set(['Constant', 'Dims', 'Region', 'FusedAttention', 'FusedAttentionGradient']);

/** The runtime folds a swap of the last two axes into the product that reads it. */
const isFolded = ({ op, attributes: { perm } }: Tensor): boolean =>
  op === 'Transpose' && perm!.length > 2 && perm!.slice(0, -2).every((axis, at) => axis === at);

/** Depth first from the last output, and within a node from the input that was written last. */
function runtimeOrder(roots: readonly Tensor[], isGiven: (tensor: Tensor) => boolean): Tensor[] {
  const written = new Map(dependencies(roots, isGiven).map((tensor, at) => [tensor, at]));
  const [order, seen] = [[] as Tensor[], new Set<Tensor>()];
  const stack = roots.map((node) => ({ node, expanded: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, expanded } = top;
    if (expanded) order.push(node);
    else if (!seen.has(node) && !isGiven(node)) {
      seen.add(node);
      const sources = node.inputs.toSorted((a, b) => written.get(a)! - written.get(b)!);
      stack.push({ node, expanded: true }, ...sources.map((source) => ({ node: source, expanded: false })));
    }
  }
  return order;
}

/** Plans once, and then gives the peak for any sizes. */
function schedule(roots: readonly Tensor[], isGiven: (tensor: Tensor) => boolean, inPlace?: ReadonlySet<Tensor>): (bytes: Sizes) => number {
  const order = runtimeOrder(roots, isGiven);
  const steps = new Map(order.map((tensor, step) => [tensor, step]));
  const owner = (tensor: Tensor): Tensor =>
    steps.has(tensor) && (VIEWS.has(tensor.op) || isFolded(tensor)) ? owner(tensor.inputs[0]!) : tensor;
  const lastUse = new Map<Tensor, number>();
  order.forEach(({ inputs }, step) => inputs.forEach((source) => lastUse.set(owner(source), step)));
  for (const root of roots) lastUse.set(owner(root), order.length);

  // A buffer that a later tensor of the same shape will use is not given back in between.
  const alike = new Map<string, Buffer[]>();
  const results = new Map<Tensor, Tensor[]>();
  order.forEach((tensor) => {
    if (owner(tensor) !== tensor || WITHOUT_VALUES.has(tensor.op) || inPlace?.has(tensor)) return;
    const maker = tensor.op === 'Result' ? tensor.inputs[0]! : tensor;
    if (maker.op === 'Region') results.set(maker, [...(results.get(maker) ?? []), tensor]);
    const [from, to] = [steps.get(maker)!, lastUse.get(tensor)!];
    const key = `${tensor.dtype} ${tensor.shape.join()}`;
    const buffers = alike.get(key) ?? alike.set(key, []).get(key)!;
    const free = to === order.length ? [] : buffers.filter((buffer) => buffer.to < from);
    if (free.length > 0) free.reduce((latest, buffer) => (buffer.to > latest.to ? buffer : latest)).to = to;
    else buffers.push({ like: tensor, from, to });
  });

  const bodies = [...results].map(([node, used]) => {
    const { captured, slices, sums, results: stacked, carried } = node.attributes.region!;
    const given = new Set([...captured, ...slices, carried]);
    const made = used.map(({ attributes }) => [...sums, ...stacked][attributes.index!]!);
    const peak = schedule(carried ? [...sums, ...made] : made, (tensor) => given.has(tensor));
    const total = (tensors: readonly Tensor[], bytes: Sizes): number => tensors.reduce((sum, tensor) => sum + bytes(tensor), 0);
    // An `If` writes its results where they stay. A `Scan` has two more places for each sum.
    const extra = (bytes: Sizes): number => peak(bytes) + (slices.length > 0 ? 2 * total(sums, bytes) : -total(made, bytes));
    return { step: steps.get(node)!, extra };
  });

  return (bytes) => {
    const changes = new Float64Array(order.length + 2);
    const hold = (size: number, from: number, to: number): void => {
      changes[from]! += size;
      changes[to + 1]! -= size;
    };
    for (const buffers of alike.values()) for (const { like, from, to } of buffers) hold(bytes(like), from, to);
    for (const { step, extra } of bodies) hold(extra(bytes), step, step);
    let [now, most] = [0, 0];
    for (const change of changes) most = Math.max(most, (now += change));
    return most;
  };
}

/** The bytes of all that the graph computes, for given feeds: outputs included, unless their names match `inPlace`, and inputs not. */
export function peakOf(outputs: Readonly<Record<string, Tensor>>, inPlace?: RegExp): (feeds: Shapes) => number {
  const roots = Object.values(outputs);
  const inputs = dependencies(roots).filter(({ op }) => op === 'Input');
  const placed = new Set(Object.keys(outputs).flatMap((name) => (inPlace?.test(name) ? outputs[name]! : [])));
  const peak = schedule(roots, ({ op }) => op === 'Input', placed);
  return (feeds) => {
    const size = sizesUnder(inputs, feeds);
    return peak(({ shape, dtype }) => shape.reduce((total: number, dim) => total * size(dim), BYTES[dtype]));
  };
}
