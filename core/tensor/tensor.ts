// Traced tensors. Each operation adds a node to a graph and checks its shape; nothing is computed until a backend runs the graph.
import type { DataType } from './data.js';
import { broadcast, joined, partOf, product, reshaped, sameShape, show, type Dim, type Shape } from './shape.js';

/** Operators that have a derivative rule. The names are ONNX's, but `Custom` is `withGradient`. */
export type DifferentiableOp =
  | 'Add' | 'Sub' | 'Mul' | 'Div' | 'Neg' | 'Exp' | 'Log' | 'Sqrt' | 'Sigmoid' | 'Tanh' | 'Erf' | 'Gelu' | 'Sin' | 'Cos'
  | 'Min' | 'Max' | 'Where' | 'Gemm' | 'MatMul' | 'ReduceSum' | 'Reshape' | 'Transpose' | 'Expand' | 'Concat' | 'Slice' | 'Pad'
  | 'Gather' | 'GatherElements' | 'ScatterElements' | 'Softmax' | 'LogSoftmax' | 'RMSNormalization' | 'LayerNormalization'
  | 'RotaryEmbedding' | 'Custom';

/** No gradient flows back through these. `Dims` is a shape as a run-time vector; `Identity` is `detach`. */
export type ConstantOp = 'Input' | 'Constant' | 'Dims' | 'Identity' | 'Less' | 'Greater' | 'Cast'
  | 'Floor' | 'ReduceMax' | 'CumSum' | 'ScatterND' | 'Range' | 'MatMulNBits' | 'GatherBlockQuantized';

/** Operators of our own, each with several results. */
export type KernelOp = 'FusedAttention' | 'FusedAttentionGradient';

/** A region, one of its results or a kernel's, and within a region an entry of a stack: see regions.ts. */
export type RegionOp = 'Region' | 'Result' | 'Entry';

/** The body of a `Region` node. That node's inputs are a start for each of `sums`, a stack for each of `slices`, then `captured`. */
export interface Region {
  /** What the body reads from outside. */
  readonly captured: readonly Tensor[];
  /** Each stands for one entry of its stack, and the body runs once per entry. Without any, it runs once. */
  readonly slices: readonly Tensor[];
  /** The node's first results: each is added up over the turns. */
  readonly sums: readonly Tensor[];
  /** Its other results: each is stacked. */
  readonly results: readonly Tensor[];
  /** Stands for the only entry of `sums` as the turn before left it. Each turn then replaces that value, and adds nothing to it. */
  readonly carried?: Tensor;
  /** Whether the turns go from the stacks' last entry to their first. */
  readonly reversed?: boolean;
}

/** ONNX's attributes of the operator, or what a leaf holds. */
export interface Attributes {
  readonly axis?: number;
  readonly perm?: readonly number[];
  readonly keepdims?: number;
  readonly transA?: number;
  readonly transB?: number;
  readonly num_heads?: number;
  readonly epsilon?: number;
  readonly approximate?: string;
  readonly reduction?: string;
  readonly exclusive?: number;
  readonly index?: number;
  /** How many results a `KernelOp` has. */
  readonly outputs?: number;
  readonly name?: string;
  readonly values?: readonly Dim[];
  readonly region?: Region;
  readonly backward?: (gradient: Tensor) => readonly Tensor[];
  /** The same values once more, for a gradient that would otherwise keep them. */
  readonly again?: () => Tensor;
  readonly K?: number;
  readonly N?: number;
  readonly bits?: number;
  readonly block_size?: number;
  readonly gather_axis?: number;
  readonly quantize_axis?: number;
}

export type Operand = Tensor | number;

let traced = 0;

/** A node of a traced graph. It holds no values: methods record operations, and a backend runs them later. */
export class Tensor {
  /** Counts up in the order of tracing. */
  readonly serial = traced++;

  constructor(
    readonly op: DifferentiableOp | ConstantOp | KernelOp | RegionOp,
    readonly inputs: readonly Tensor[],
    readonly shape: Shape,
    readonly attributes: Attributes = {},
    readonly dtype: DataType = 'float32',
  ) {}

  /** The size of an axis that is known while tracing. Negative axes count from the end. */
  size(axis: number): number {
    const dim = this.shape.at(axis);
    if (typeof dim !== 'number') throw new Error(`axis ${axis} of ${show(this.shape)} has no fixed size`);
    return dim;
  }

  add(other: Operand): Tensor {
    return elementwise('Add', [this, other]);
  }

  sub(other: Operand): Tensor {
    return elementwise('Sub', [this, other]);
  }

  mul(other: Operand): Tensor {
    return elementwise('Mul', [this, other]);
  }

  div(other: Operand): Tensor {
    return elementwise('Div', [this, other]);
  }

  neg(): Tensor {
    return elementwise('Neg', [this]);
  }

  exp(): Tensor {
    return elementwise('Exp', [this]);
  }

  log(): Tensor {
    return elementwise('Log', [this]);
  }

  sqrt(): Tensor {
    return elementwise('Sqrt', [this]);
  }

  square(): Tensor {
    return this.mul(this);
  }

  sigmoid(): Tensor {
    return elementwise('Sigmoid', [this]);
  }

  tanh(): Tensor {
    return elementwise('Tanh', [this]);
  }

  erf(): Tensor {
    return elementwise('Erf', [this]);
  }

  sin(): Tensor {
    return elementwise('Sin', [this]);
  }

  cos(): Tensor {
    return elementwise('Cos', [this]);
  }

  floor(): Tensor {
    return elementwise('Floor', [this]);
  }

  /** The gradient passes on the bounds and between them. */
  clip(low: Operand, high: Operand): Tensor {
    return minimum(maximum(this, low), high);
  }

  less(other: Operand): Tensor {
    return elementwise('Less', [this, other], 'bool');
  }

  greater(other: Operand): Tensor {
    return elementwise('Greater', [this, other], 'bool');
  }

  toFloat(): Tensor {
    return cast(this, 'float32');
  }

  /** The same values, with no gradient. */
  detach(): Tensor {
    return elementwise('Identity', [this], this.dtype);
  }

  /** Over the given axes, or all of them. */
  sum(axes: readonly number[] = this.shape.map((_, axis) => axis), { keep = false } = {}): Tensor {
    if (axes.length === 0) return this;
    const summed = axes.map((axis) => (axis < 0 ? axis + this.shape.length : axis));
    const shape = this.shape.flatMap((dim, axis) => (summed.includes(axis) ? (keep ? [1] : []) : [dim]));
    return new Tensor('ReduceSum', [this, dims(summed)], shape, { keepdims: Number(keep) });
  }

  /** Over the last axis, which stays with the size 1. It has no gradient. */
  rowMax(): Tensor {
    return new Tensor('ReduceMax', [this, dims([-1])], this.shape.with(-1, 1), { keepdims: 1 });
  }

  /** For each entry, the sum of those before it on the last axis. It has no gradient. */
  sumBefore(): Tensor {
    return new Tensor('CumSum', [this, new Tensor('Constant', [], [], { values: [-1] }, 'int64')], this.shape, { exclusive: 1 });
  }

  toIndex(): Tensor {
    return elementwise('Cast', [this], 'int32');
  }

  /** One size may be −1. */
  reshape(target: Shape): Tensor {
    const shape = reshaped(this.shape, target);
    if (sameShape(shape, this.shape)) return this;
    const source = this.op === 'Reshape' ? this.inputs[0]! : this;
    const symbolic = shape.filter((dim) => typeof dim === 'string').length;
    const sizes = symbolic === 1 ? shape.map((dim) => (typeof dim === 'string' ? -1 : dim)) : target;
    return new Tensor('Reshape', [source, dims(sizes)], shape, {}, this.dtype);
  }

  transpose(perm: readonly number[]): Tensor {
    return new Tensor('Transpose', [this], perm.map((axis) => this.shape[axis]!), { perm }, this.dtype);
  }

  expand(shape: Shape): Tensor {
    if (sameShape(shape, this.shape)) return this;
    return new Tensor('Expand', [this, dims(shape)], broadcast(this.shape, shape), {}, this.dtype);
  }

  /** `length` entries of an axis from `start`. */
  slice(axis: number, start: Dim, length: Dim): Tensor {
    const end = start === 0 ? length : joined([start, length]);
    return new Tensor('Slice', [this, dims([start]), dims([end]), dims([axis])], this.shape.with(axis, length), {}, this.dtype);
  }

  /** The first entries of a vector of indices. `count`: [1]. */
  first(count: Tensor): Tensor {
    return new Tensor('Slice', [this, dims([0]), cast(count, 'int64'), dims([0])], [partOf(this.shape[0]!)], {}, this.dtype);
  }

  /** Adds rows of zeros, until the first axis fills the axes `sizes`. */
  pad(sizes: Shape): Tensor {
    const [rows, ...rest] = this.shape;
    const pads = [...this.shape.map(() => 0), joined([product(sizes), product([-1, rows!])]), ...rest.map(() => 0)];
    return new Tensor('Pad', [this, dims(pads)], [product(sizes), ...rest], {}, this.dtype).reshape([...sizes, ...rest]);
  }

  /** From each row of a matrix, the entries that `columns` names: [rows], or [rows, count] with no column twice in a row. */
  pick(columns: Tensor): Tensor {
    const indices = columns.reshape([this.shape[0]!, -1]);
    return new Tensor('GatherElements', [this, indices], indices.shape, { axis: 1 }).reshape(columns.shape);
  }

  /** The entries of an axis that a vector of indices names. */
  gather(indices: Tensor, axis = 0): Tensor {
    return new Tensor('Gather', [this, indices], this.shape.with(axis, product(indices.shape)), { axis }, this.dtype);
  }
}

export function input(name: string, shape: Shape, dtype: DataType = 'float32'): Tensor {
  return new Tensor('Input', [], shape, { name }, dtype);
}

export function constant(values: number | readonly number[], shape?: readonly number[]): Tensor {
  const flat = typeof values === 'number' ? [values] : values;
  return new Tensor('Constant', [], shape ?? (typeof values === 'number' ? [] : [flat.length]), { values: flat });
}

export function zeros(shape: Shape): Tensor {
  return constant(0).expand(shape);
}

function dims(values: Shape): Tensor {
  return new Tensor('Dims', [], [values.length], { values }, 'int64');
}

function elementwise(op: Tensor['op'], operands: readonly Operand[], given?: DataType): Tensor {
  const inputs = operands.map((operand) => (typeof operand === 'number' ? constant(operand) : operand));
  const dtype = given ?? (inputs.every((tensor) => tensor.dtype === 'int32') ? 'int32' : 'float32');
  return new Tensor(op, inputs, broadcast(...inputs.map((tensor) => tensor.shape)), {}, dtype);
}

/** It has no gradient. */
export function cast(x: Tensor, dtype: DataType): Tensor {
  if (x.dtype === dtype) return x;
  let source = x;
  while (source.op === 'Identity' || source.op === 'Custom') source = source.inputs[0]!;
  // The runtime would remove a round trip through float32 too, and forget the regions that read its result.
  const original = source.op === 'Cast' && source.dtype === 'float32' && dtype.endsWith('float16') ? source.inputs[0]! : undefined;
  return original?.dtype === dtype ? original.detach() : elementwise('Cast', [x], dtype);
}

/** `table`, with `rows` in the places that `indices` ([rows, 1], int64) names. It has no gradient. */
export function withRows(table: Tensor, indices: Tensor, rows: Tensor): Tensor {
  return new Tensor('ScatterND', [table, indices, rows], table.shape, {}, table.dtype);
}

/** `value`, which was computed from `sources`. `backward` gives their gradients from its own. */
export function withGradient(value: Tensor, sources: readonly Tensor[], backward: Attributes['backward']): Tensor {
  return new Tensor('Custom', [value, ...sources], value.shape, { backward }, value.dtype);
}

/** `value`, which a product's gradient does not keep, since `again` makes it cheaply from what is kept anyway. */
export function transient(value: Tensor, again: () => Tensor): Tensor {
  return new Tensor('Custom', [value, value], value.shape, { backward: (g) => [g], again }, value.dtype);
}

export function minimum(a: Operand, b: Operand): Tensor {
  return elementwise('Min', [a, b]);
}

export function maximum(a: Operand, b: Operand): Tensor {
  return elementwise('Max', [a, b]);
}

export function where(condition: Tensor, then: Operand, otherwise: Operand): Tensor {
  return elementwise('Where', [condition, then, otherwise]);
}

export function concat(a: Tensor, b: Tensor, axis = 0): Tensor {
  return new Tensor('Concat', [a, b], a.shape.with(axis, joined([a.shape[axis]!, b.shape[axis]!])), { axis }, a.dtype);
}

/** The transpose of `gather`: an axis of `size` zeros, with each update added at its index. */
export function scatterAdd(updates: Tensor, indices: Tensor, axis: number, size: Dim): Tensor {
  // ScatterND would move whole rows, but its threads race when an index repeats.
  const spread = indices.reshape(updates.shape.map((dim, at) => (at === axis ? dim : 1))).expand(updates.shape);
  const shape = updates.shape.with(axis, size);
  return new Tensor('ScatterElements', [zeros(shape), spread, updates], shape, { axis, reduction: 'add' });
}

/** Over the last two axes, either of which may be transposed first. Leading axes must be equal. */
export function matmul(a: Tensor, b: Tensor, { transposeA = false, transposeB = false } = {}): Tensor {
  const [rows, inner] = transposeA ? a.shape.slice(-2).reverse() : a.shape.slice(-2);
  const [otherInner, columns] = transposeB ? b.shape.slice(-2).reverse() : b.shape.slice(-2);
  const batch = a.shape.slice(0, -2);
  if (inner !== otherInner || !sameShape(batch, b.shape.slice(0, -2))) {
    throw new Error(`cannot multiply ${show(a.shape)} by ${show(b.shape)}`);
  }
  const shape = [...batch, rows!, columns!];
  if (batch.length === 0) return new Tensor('Gemm', [a, b], shape, { transA: Number(transposeA), transB: Number(transposeB) }, a.dtype);
  // The runtime folds these transposes into the product.
  const swap = [...batch.keys(), batch.length + 1, batch.length];
  return new Tensor('MatMul', [transposeA ? a.transpose(swap) : a, transposeB ? b.transpose(swap) : b], shape, {}, a.dtype);
}
