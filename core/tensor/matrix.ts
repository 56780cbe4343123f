// Products with a weight matrix, whatever its form. All take and give float32.
import range from 'lodash/range.js';
import type { HalfType } from './data.js';
import { BITS, BLOCK, partsOf, type Form } from './quantization.js';
import { recomputed } from './regions.js';
import { cast, constant, input, matmul, scatterAdd, Tensor, withGradient } from './tensor.js';

export interface Matrix {
  /** The graph's input; for float32, the matrix itself. */
  readonly held: Tensor;
  /** [outputs, inputs] */
  dense(): Tensor;
  rows(indices: Tensor): Tensor;
  /** x·Wᵀ */
  apply(x: Tensor): Tensor;
  /** For a stack of matrices: each block of x ([blocks, rows, inputs]) times the transpose of the matrix that `owners` names for it. */
  applyStack(x: Tensor, owners: Tensor): Tensor;
}

/** The length to which a vector is scaled before it is rounded: its entries are then neither too large nor too small for float16. */
const LENGTH = 16;

/**
 * x = half × scale. float16 gets a scale for each vector along `axis`, which does the work of a loss scale and has no state.
 * bfloat16 has float32's range, and needs none.
 */
function rounded(x: Tensor, type: HalfType, axis: number): { half: Tensor; scale?: Tensor } {
  if (type === 'bfloat16') return { half: cast(x, type) };
  const scale = x.square().sum([axis], { keep: true }).add(1e-30).sqrt().div(LENGTH);
  return { half: cast(x.div(scale), type), scale };
}

const unscaled = (x: Tensor, scale: Tensor | undefined): Tensor => (scale ? x.toFloat().mul(scale) : x.toFloat());

/** Rounds x's rows to a half type. The function gives them back as float32; a region that calls it reads only the small form. */
export function halved(x: Tensor, type: HalfType): () => Tensor {
  const { half, scale } = rounded(x.detach(), type, 1);
  const stored = withGradient(half, [x], (g) => [g]);
  return () => withGradient(unscaled(stored, scale), [stored], (g) => [g]);
}

/** Applies a linear map of rows that works in a half type. */
function inHalf(x: Tensor, type: HalfType, map: (half: Tensor) => Tensor): Tensor {
  const { half, scale } = rounded(x, type, -1);
  return unscaled(map(half), scale);
}

/** Rows of a table of any float type, as float32. So is the table's gradient. */
export function rowsOf(table: Tensor, indices: Tensor): Tensor {
  // With one more axis than the head's gradient: the runtime would keep that one's buffers through the whole pass, to use them here.
  const backward = (g: Tensor): Tensor[] => [scatterAdd(g.reshape([1, ...g.shape]), indices, 1, table.shape[0]!).reshape(table.shape)];
  return withGradient(table.gather(indices).toFloat(), [table], backward);
}

/** `applyStack`, given the matrix of each block in the type of the product. `stack` gets a gradient. */
function blockProduct(x: Tensor, matrices: () => Tensor, half: HalfType | undefined, stack?: { held: Tensor; owners: Tensor }): Tensor {
  const times = (rows: Tensor, transposeB: boolean): Tensor =>
    half ? inHalf(rows, half, (small) => matmul(small, matrices(), { transposeB })) : matmul(rows, matrices(), { transposeB });
  const ofStack = (g: Tensor, { held, owners }: NonNullable<typeof stack>): Tensor => {
    const isOwner = constant(range(held.size(0)), [held.size(0), 1]).sub(owners.toFloat()).square().less(0.5).toFloat();
    return matmul(isOwner, matmul(g, x, { transposeA: true }).reshape([g.shape[0]!, -1])).reshape(held.shape);
  };
  // In regions, or each layer's copies of its matrices would be kept until its gradient.
  return withGradient(times(x, true), stack ? [x, stack.held] : [x], (g) => [
    recomputed(() => times(g, false)),
    ...(stack ? [recomputed(() => ofStack(g, stack))] : []),
  ]);
}

/** A matrix, or a stack of them, in a float type. */
export function plainMatrix(held: Tensor): Matrix {
  const applyStack = (x: Tensor, owners: Tensor): Tensor =>
    blockProduct(x, () => held.gather(owners), held.dtype === 'float32' ? undefined : (held.dtype as HalfType), { held, owners });
  if (held.dtype === 'float32') {
    const apply = (x: Tensor): Tensor => matmul(x, held, { transposeB: true });
    return { held, dense: () => held, rows: (indices) => rowsOf(held, indices), apply, applyStack };
  }
  // The gradient of `held` is float32, whatever its own type.
  const type = held.dtype as HalfType;
  const apply = (x: Tensor): Tensor =>
    withGradient(inHalf(x, type, (rows) => matmul(rows, held, { transposeB: true })), [x, held], (g) => {
      const [left, right] = [rounded(g, type, 0), rounded(x, type, 0)];
      const outer = unscaled(matmul(left.half, right.half, { transposeA: true }), left.scale?.reshape([-1, 1]));
      return [inHalf(g, type, (rows) => matmul(rows, held)), unscaled(outer, right.scale)];
    });
  return {
    held,
    dense: () => withGradient(held.toFloat(), [held], (g) => [g]),
    rows: (indices) => rowsOf(held, indices),
    apply,
    applyStack,
  };
}

function quantized(shape: readonly number[], codes: Tensor, scales: Tensor, bits: number, half: HalfType | undefined): Matrix {
  const [outputs, blocks] = [codes.size(0), codes.size(1)];
  const inputs = blocks * BLOCK;
  const rows = (indices: Tensor, by = scales): Tensor => {
    const attributes = { bits, block_size: BLOCK, gather_axis: 0, quantize_axis: 2 };
    const sources = [codes, indices, by.reshape([outputs, blocks, 1])];
    const unpacked = new Tensor('GatherBlockQuantized', sources, [indices.shape[0]!, blocks, BLOCK], attributes, by.dtype);
    return unpacked.reshape([-1, ...shape.slice(1)]);
  };
  const dense = (by = scales): Tensor => {
    const bounds = [0, outputs, 1].map((value) => new Tensor('Constant', [], [], { values: [value] }, 'int64'));
    return rows(new Tensor('Range', bounds, [outputs], {}, 'int64').toIndex(), by);
  };
  const through = (x: Tensor, map: (x: Tensor, by: Tensor) => Tensor): Tensor =>
    half ? inHalf(x, half, (small) => map(small, cast(scales, half))) : map(x, scales);
  const forward = (x: Tensor, by: Tensor): Tensor =>
    new Tensor('MatMulNBits', [x, codes, by], [x.shape[0]!, outputs], { K: inputs, N: outputs, bits, block_size: BLOCK }, x.dtype);
  // Outside a region, the runtime would unpack every matrix before it uses the first.
  const backward = (g: Tensor): Tensor[] => [recomputed(() => through(g, (x, by) => matmul(x, dense(by))))];
  return {
    held: codes,
    dense,
    rows,
    apply: (x) => withGradient(through(x, forward), [x], backward),
    applyStack: (x, owners) => blockProduct(x, () => rows(owners, half ? cast(scales, half) : scales), half),
  };
}

/** The matrix that the backend holds under `name`. Its products run in its own type; a quantised one's in `half`, or float32. */
export function heldMatrix(name: string, shape: readonly number[], form: Form, half?: HalfType): Matrix {
  const [held, scales] = partsOf(name, shape, form).map((part) => input(part.name, part.shape, part.dtype));
  return form === 'int8' || form === 'int4' ? quantized(shape, held!, scales!, BITS[form], half) : plainMatrix(held!);
}
