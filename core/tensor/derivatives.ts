// The derivative of each operator, for autodiff.ts.
import { joined, type Dim, type Shape } from './shape.js';
import { concat, constant, matmul, scatterAdd, Tensor, where, zeros, type DifferentiableOp } from './tensor.js';

/**
 * Given g = ∂loss/∂y for a node y, the gradient of each of its inputs; inputs that take none are left out.
 * A gradient may keep y's broadcast shape. Tracing is lazy, so what nobody uses is never computed.
 */
type Rule = (g: Tensor, y: Tensor, a: Tensor, b: Tensor) => readonly (Tensor | undefined)[];

const rowSum = (x: Tensor): Tensor => x.sum([-1], { keep: true });
const rowMean = (x: Tensor): Tensor => rowSum(x).div(x.size(-1));
export const inverseRms = (x: Tensor, epsilon: number): Tensor => constant(1).div(rowMean(x.square()).add(epsilon).sqrt());
const listed = (dims: Tensor | undefined): Shape => dims!.attributes.values!;

export const rules: Readonly<Record<DifferentiableOp, Rule>> = {
  Add: (g) => [g, g],
  Sub: (g) => [g, g.neg()],
  Mul: (g, _y, a, b) => [g.mul(b), g.mul(a)],
  // ∂(a/b)/∂b = −y/b
  Div: (g, y, _a, b) => [g.div(b), g.mul(y).div(b).neg()],
  Neg: (g) => [g.neg()],
  Exp: (g, y) => [g.mul(y)],
  Log: (g, _y, x) => [g.div(x)],
  // 1 / 2√x
  Sqrt: (g, y) => [g.div(y.mul(2))],
  // y(1 − y)
  Sigmoid: (g, y) => [g.mul(y.sub(y.square()))],
  // 1 − y²
  Tanh: (g, y) => [g.mul(constant(1).sub(y.square()))],
  // 2/√π · exp(−x²)
  Erf: (g, _y, x) => [g.mul(x.square().neg().exp().mul(2 / Math.sqrt(Math.PI)))],
  Sin: (g, _y, x) => [g.mul(x.cos())],
  Cos: (g, _y, x) => [g.mul(x.sin()).neg()],

  // A tie goes to the first operand.
  Min: (g, _y, a, b) => [where(a.greater(b), 0, g), where(a.greater(b), g, 0)],
  Max: (g, _y, a, b) => [where(a.less(b), 0, g), where(a.less(b), g, 0)],
  Where: (g, _y, condition) => [undefined, where(condition, g, 0), where(condition, 0, g)],

  // Y = AB: ∂A = G·Bᵀ, ∂B = Aᵀ·G. An operand stored transposed gets the transpose of that.
  Gemm: (g, y, left, b) => {
    const a = left.attributes.again?.() ?? left;
    const [ta, tb] = [y.attributes.transA === 1, y.attributes.transB === 1];
    return [
      ta ? matmul(b, g, { transposeA: tb, transposeB: true }) : matmul(g, b, { transposeB: !tb }),
      tb ? matmul(g, a, { transposeA: true, transposeB: ta }) : matmul(a, g, { transposeA: !ta }),
    ];
  },
  MatMul: (g, _y, a, b) => [matmul(g, b, { transposeB: true }), matmul(a, g, { transposeA: true })],

  // Linear maps: the gradient is the transposed map.
  ReduceSum: (g, _y, x, axes) => [g.reshape(x.shape.map((dim, axis) => (listed(axes).includes(axis) ? 1 : dim))).expand(x.shape)],
  Reshape: (g, _y, x) => [g.reshape(x.shape)],
  Transpose: (g, { attributes: { perm } }) => [g.transpose(perm!.map((_, axis) => perm!.indexOf(axis)))],
  Expand: (g) => [g],
  Concat: (g, { attributes: { axis = 0 } }, a, b) => [g.slice(axis, 0, a.shape[axis]!), g.slice(axis, a.shape[axis]!, b.shape[axis]!)],
  Slice: (g, y, x) => {
    const [start, end, axis] = y.inputs.slice(1).map((dims) => listed(dims)[0] as number) as [number, number, number];
    if (axis === 0 && start === 0) return [g.pad([x.shape[0]!])];
    const gap = (size: Dim): Tensor => zeros(x.shape.with(axis, size));
    return [concat(concat(gap(start), g, axis), gap(joined([x.size(axis), -end])), axis)];
  },
  Pad: (g, _y, x) => [g.slice(0, 0, x.shape[0]!)],
  GatherElements: (g, y, x, columns) => [new Tensor('ScatterElements', [zeros(x.shape), columns, g], x.shape, y.attributes)],
  Gather: (g, { attributes: { axis = 0 } }, x, indices) => [scatterAdd(g, indices, axis, x.shape[axis]!)],
  ScatterElements: (g, { attributes: { axis = 0 } }, _zeros, spread) => {
    const indices = spread.op === 'Expand' ? spread.inputs[0]! : spread;
    return [undefined, undefined, g.gather(indices.reshape([-1]), axis)];
  },

  // y·(g − Σ g·y)
  Softmax: (g, y) => [y.mul(g.sub(rowSum(g.mul(y))))],
  // g − exp(y)·Σ g
  LogSoftmax: (g, y) => [g.sub(y.exp().mul(rowSum(g)))],

  // y = x·Φ(x), so y′ = Φ + x·Φ′. The tanh form is Φ = σ(u), with u = 2√(2/π)·(x + 0.044715x³).
  Gelu: (g, y, x) => {
    if (y.attributes.approximate === 'none') {
      const density = x.square().mul(-0.5).exp().mul(1 / Math.sqrt(2 * Math.PI));
      return [g.mul(x.mul(Math.SQRT1_2).erf().mul(0.5).add(0.5).add(x.mul(density)))];
    }
    const k = 2 * Math.sqrt(2 / Math.PI);
    const cubic = x.square().mul(0.044715 * k);
    const phi = x.mul(cubic.add(k)).sigmoid();
    return [g.mul(phi.add(y.sub(y.mul(phi)).mul(cubic.mul(3).add(k))))];
  },

  // n = x/s with s = √(mean x² + ε), y = n·w. With h = g·w: ∂x = (h − n·mean(h·n))/s, ∂w = g·n.
  RMSNormalization: (g, y, x, weight) => {
    const inverse = inverseRms(x, y.attributes.epsilon!);
    const [n, h] = [x.mul(inverse), g.mul(weight)];
    return [h.sub(n.mul(rowMean(h.mul(n)))).mul(inverse), g.mul(n)];
  },
  // The same for x − mean x, with h centred too.
  LayerNormalization: (g, y, x, weight) => {
    const centred = x.sub(rowMean(x));
    const inverse = constant(1).div(rowMean(centred.square()).add(y.attributes.epsilon!).sqrt());
    const [n, h] = [centred.mul(inverse), g.mul(weight)];
    return [h.sub(rowMean(h)).sub(n.mul(rowMean(h.mul(n)))).mul(inverse), g.mul(n), g];
  },

  Custom: (g, y) => [undefined, ...y.attributes.backward!(g)],

  // A rotation's transpose is the rotation back.
  RotaryEmbedding: (g, y, _x, cos) => [new Tensor(y.op, [g, cos, y.inputs[2]!.neg()], y.shape, y.attributes)],
};
