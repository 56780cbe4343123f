// Parts of a graph that the runtime runs as one step. What they compute inside is freed when they end, and computed again for the gradient.
import { dependencies } from './graph.js';
import { quotient, type Shape } from './shape.js';
import { constant, Tensor, zeros, type Region } from './tensor.js';

/** Tells the tensors that are traced from now on from the earlier ones. */
export function tracedFromNow(): (tensor: Tensor) => boolean {
  const { serial } = constant(0);
  return (tensor) => tensor.serial > serial;
}

/** The sums, then the results, of a body. `stacks` has the stack of each slice. */
export function region(
  { sums = [], results, ...loop }: Pick<Region, 'results' | 'carried' | 'reversed'> & { readonly sums?: readonly Tensor[] },
  isInside: (tensor: Tensor) => boolean,
  stacks: ReadonlyMap<Tensor, Tensor> = new Map(),
): Tensor[] {
  const isCaptured = (tensor: Tensor): boolean =>
    tensor.op === 'Input' || !(tensor.op === 'Constant' || tensor.op === 'Dims' || stacks.has(tensor) || isInside(tensor));
  const reached = dependencies([...sums, ...results], isCaptured);
  const [captured, slices] = [reached.filter(isCaptured), reached.filter((tensor) => stacks.has(tensor))];
  const turns = [...stacks.values()].slice(0, 1).map(({ shape }) => shape[0]!);
  // A stack is what counts the turns.
  if (slices.length === 0) slices.push(...[...stacks.keys()].slice(0, 1));

  const inputs = [...sums.map(({ shape }) => zeros(shape)), ...slices.map((slice) => stacks.get(slice)!), ...captured];
  const node = new Tensor('Region', inputs, [], { region: { captured, slices, sums, results, ...loop } });
  return [...sums, ...results].map(
    ({ shape, dtype }, index) => new Tensor('Result', [node], index < sums.length ? shape : [...turns, ...shape], { index }, dtype),
  );
}

export function sliceOf({ shape, dtype }: Tensor): Tensor {
  return new Tensor('Entry', [], shape.slice(1), {}, dtype);
}

/** The same values as `body` gives. The gradient keeps only what the body reads. */
export function recomputed(body: () => Tensor): Tensor {
  const isInside = tracedFromNow();
  return region({ results: [body()] }, isInside)[0]!;
}

/** Runs `body` on each entry of the stacks' first axis in turn, and stacks what it gives. Only one turn is in memory at a time. */
export function mapped(stacks: readonly Tensor[], body: (...slices: Tensor[]) => readonly Tensor[]): Tensor[] {
  const isInside = tracedFromNow();
  const slices = stacks.map(sliceOf);
  return region({ results: body(...slices) }, isInside, new Map(slices.map((slice, at) => [slice, stacks[at]!])));
}

/** As `mapped`, but `body` is also given a value of this `shape`, at first zeros, and gives the next turn's before its results. */
export function scanned(
  shape: Shape,
  stacks: readonly Tensor[],
  body: (carried: Tensor, ...slices: Tensor[]) => readonly [next: Tensor, ...results: Tensor[]],
  { reversed = false } = {},
): Tensor[] {
  const isInside = tracedFromNow();
  const [carried, slices] = [new Tensor('Entry', [], shape), stacks.map(sliceOf)];
  const [next, ...results] = body(carried, ...slices);
  return region({ sums: [next], results, carried, reversed }, isInside, new Map(slices.map((slice, at) => [slice, stacks[at]!]))).slice(1);
}

/** For a `body` that treats each row by itself: the same values, from at most `size` rows at a time. */
export function inChunks(size: number, tensors: readonly Tensor[], body: (...chunks: Tensor[]) => readonly Tensor[]): Tensor[] {
  const length = tensors[0]!.shape[0]!;
  const count = quotient(length, size);
  const rows = quotient(length, count);
  const stacks = tensors.map((tensor) => tensor.pad([count, rows]));
  return mapped(stacks, body).map((stack) => stack.reshape([-1, ...stack.shape.slice(2)]).slice(0, 0, length));
}
