import t from 'tap';
import { Random } from '#core/base/random.js';
import { scoredInChunks } from '#core/tensor/autodiff.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { elementCount, floats, integers } from '#core/tensor/data.js';
import { rules } from '#core/tensor/derivatives.js';
import { dependencies } from '#core/tensor/graph.js';
import * as T from '#core/tensor/index.js';
import { distinctRows } from '#core/tensor/look-up.js';
import { toOnnx } from '#core/tensor/onnx.js';
import { withGradient } from '#core/tensor/tensor.js';
import { agree } from '../../support/agree.js';
import { evaluate } from '../../support/evaluate.js';

const STEP = 1 / 32;

/** Every graph is compiled once, with `n` and `m` symbolic, and run at each of these sizes. */
const SIZES = [{ n: 3, m: 5 }, { n: 1, m: 2 }];

// An operand is a shape, which is drawn from ±1.5, or one of these.
const positive = (...dims) => ({ dims, draw: (random) => 0.8 + random.next() });
const indices = (length, below) => ({ dims: [length], below });
/** Even and odd quarters are never within a difference step of each other, so no kink is crossed. */
const even = (...dims) => ({ dims, draw: (random) => (random.int(7) - 3) / 2 });
const odd = (...dims) => ({ dims, draw: (random) => (random.int(6) - 2.5) / 2 });
/** An input that takes no gradient. */
const fixed = (...dims) => ({ dims, fixed: true });

const unary = (formula, operand = ['n', 4]) => ({ elementwise: [formula, operand] });

function binary(formula, left = (...dims) => dims, right = left) {
  return {
    'equal shapes': [formula, left('n', 4), right('n', 4)],
    'a row on the right': [formula, left('n', 4), right(4)],
    'a column on the left': [formula, left('n', 1), right('n', 4)],
    'both broadcast': [formula, left('n', 1, 2), right('m', 1)],
    'a scalar on the left': [formula, left(), right('n', 2)],
    'a scalar on the right': [formula, left('n', 2), right()],
  };
}

function products(...batch) {
  const cases = {};
  for (const transposeA of [false, true]) {
    for (const transposeB of [false, true]) {
      const formula = (a, b) => T.matmul(a, b, { transposeA, transposeB });
      const left = [...batch, ...(transposeA ? [4, 'n'] : ['n', 4])];
      const right = [...batch, ...(transposeB ? ['m', 4] : [4, 'm'])];
      cases[`${transposeA ? 'Aᵀ' : 'A'}·${transposeB ? 'Bᵀ' : 'B'}`] = [formula, left, right];
    }
  }
  return cases;
}

/** rule → case → [formula, ...operands] */
const CASES = {
  Add: binary((a, b) => a.add(b)),
  Sub: binary((a, b) => a.sub(b)),
  Mul: { ...binary((a, b) => a.mul(b)), 'one operand twice': [(x) => x.square(), ['n', 4]] },
  Div: binary((a, b) => a.div(b), positive),
  Neg: unary((x) => x.neg()),
  Exp: unary((x) => x.exp()),
  Log: unary((x) => x.log(), positive('n', 4)),
  Sqrt: unary((x) => x.sqrt(), positive('n', 4)),
  Sigmoid: unary((x) => x.sigmoid()),
  Tanh: unary((x) => x.tanh()),
  Erf: unary((x) => x.erf()),
  Sin: unary((x) => x.sin()),
  Cos: unary((x) => x.cos()),
  Gelu: { exact: [(x) => T.gelu(x.mul(2), 'none'), ['n', 8]], tanh: [(x) => T.gelu(x.mul(2), 'tanh'), ['n', 8]] },
  Min: { ...binary(T.minimum, even, odd), 'in clip': [(x) => x.clip(-0.75, 0.75), even('n', 8)] },
  Max: binary(T.maximum, even, odd),
  Where: {
    ...binary((a, b) => T.where(a.less(b), a.exp(), b), even, odd),
    'a condition wider than the branches': [(c, a, b) => T.where(c.greater(0), a, b), fixed('n', 4), [4], []],
    'a number as a branch': [(x) => T.where(x.greater(0), 2, x), odd('n', 4)],
  },
  Gemm: { ...products(), 'one operand twice': [(x) => T.matmul(x, x, { transposeB: true }), ['n', 4]] },
  MatMul: { ...products(2), 'two batch axes': [T.matmul, ['n', 2, 3, 'm'], ['n', 2, 'm', 2]] },
  ReduceSum: {
    everything: [(x) => x.sum(), ['n', 'm']],
    'a symbolic axis': [(x) => x.sum([0]), ['n', 4]],
    'the last axis, kept': [(x) => x.sum([-1], { keep: true }), ['n', 'm', 2]],
    'between symbolic axes': [(x) => x.sum([1]), ['n', 2, 'm']],
    'two axes': [(x) => x.sum([0, 2]), [2, 'n', 'm']],
  },
  Reshape: {
    splitting: [(x) => x.reshape(['n', 2, 3]), ['n', 6]],
    'merging symbolic axes': [(x) => x.reshape([-1, 2]), ['n', 'm', 2]],
    'a multiple of a symbolic axis': [(x) => x.reshape([-1, 2]).exp().reshape([2, -1]), ['n', 4]],
  },
  Transpose: {
    matrix: [(x) => x.transpose([1, 0]), ['n', 4]],
    'a cycle, which is not its own inverse': [(x) => x.transpose([1, 2, 0]), [3, 3, 3]],
    'symbolic axes': [(x) => x.transpose([2, 0, 3, 1]), ['n', 2, 'm', 3]],
  },
  Expand: {
    'an inner axis': [(x) => x.expand(['n', 3, 2]), ['n', 1, 2]],
    'a new symbolic axis': [(x, like) => x.expand(like.shape).mul(like), [4], fixed('n', 4)],
  },
  Concat: {
    'symbolic lengths': [(a, b) => T.concat(a, b), ['n', 2], ['m', 2]],
    'a fixed length after a symbolic one': [(a, b) => T.concat(a, b, 1), [2, 'n'], [2, 3]],
    'the last axis': [(a, b) => T.concat(a, b, 1), ['n', 2], ['n', 3]],
    'one operand twice': [(x) => T.concat(x, x), ['n', 2]],
  },
  Slice: {
    'the start': [(x) => x.slice(1, 0, 2), ['n', 5]],
    'the middle': [(x) => x.slice(1, 1, 2), ['n', 5, 'm']],
    'the end': [(x) => x.slice(0, 3, 2), [5, 'n']],
    'a symbolic length': [(x, like) => T.concat(x, x.exp()).slice(0, 0, like.shape[0]).mul(like), ['m', 2], fixed('n', 1)],
  },
  Pad: { 'to fixed sizes': [(x) => x.pad([2, 3]), ['n', 2]] },
  GatherElements: { 'a column of each row': [(x, at) => x.pick(at), ['m', 4], indices('m', 4)] },
  // There are more indices than entries, so some repeat.
  Gather: {
    rows: [(x, at) => x.gather(at), ['n', 2], indices('m', 'n')],
    'a vector': [(x, at) => x.gather(at), [4], indices(6, 3)],
    'an inner axis': [(x, at) => x.gather(at, 1), [2, 'n', 3], indices('m', 'n')],
  },
  ScatterElements: {
    rows: [(x, at) => T.scatterAdd(x, at, 0, 4), ['m', 2], indices('m', 3)],
    'a vector': [(x, at) => T.scatterAdd(x, at, 0, 4), ['m'], indices('m', 3)],
    'an inner axis': [(x, at) => T.scatterAdd(x, at, 1, 3), ['n', 6, 2], indices(6, 3)],
  },
  Softmax: { 'a symbolic last axis': [T.softmax, [2, 'n', 'm']] },
  LogSoftmax: { 'a symbolic last axis': [T.logSoftmax, ['n', 'm']] },
  RMSNormalization: {
    rows: [(x, weight) => T.rmsNorm(x, weight, 0.1), ['n', 6], [6]],
    heads: [(x, weight) => T.rmsNorm(x, weight, 1e-6), ['n', 2, 6], [6]],
  },
  LayerNormalization: { rows: [(x, weight, bias) => T.layerNorm(x, weight, bias, 0.1), ['n', 6], [6], [6]] },
  Custom: {
    'a sine': [(x) => withGradient(x.detach().sin(), [x], (g) => [g.mul(x.cos())]), ['n', 4]],
    SwiGLU: [T.swiglu, ['n', 4], ['n', 4]],
    'a product of SwiGLU': [(gate, up, weight) => T.matmul(T.swiglu(gate, up), weight), ['n', 4], ['n', 4], [4, 2]],
    'a product of a norm': [(x, scale, weight) => T.matmul(T.rmsNorm(x, scale, 0.1), weight), ['n', 4], [4], [4, 2]],
    'distinct rows': [(x) => distinctRows(x, T.constant([3, 0, 2]).toIndex()), [5, 2]],
    'two scores of each row': [(x) => T.concat(...scoredInChunks(2, x, [], (y) => [y.sin().sum([1]), y.exp().sum([1])])), ['m', 3]],
    attention: [T.attention, [2, 'n', 4], [2, 'm', 4], [2, 'm', 2], fixed('n', 'm')],
  },
  RotaryEmbedding: { 'three heads': [(x, angles) => T.rotate(x, angles.cos(), angles.sin()), ['n', 12], fixed('n', 2)] },
};

function draw(operand, sizes, random) {
  const shape = operand.dims.map((dim) => sizes[dim] ?? dim);
  const values = (next) => Array.from({ length: elementCount(shape) }, next);
  if (operand.below) return integers(values(() => random.int(sizes[operand.below] ?? operand.below)), shape);
  return floats(values(() => operand.draw?.(random) ?? 3 * random.next() - 1.5), shape);
}

/** The five-point central difference of `f` in each entry of `data`. Its error is of order STEP⁴. */
async function differences(f, data) {
  const slopes = [];
  for (const [at, value] of [...data].entries()) {
    let sum = 0;
    for (const [steps, coefficient] of [[-2, 1], [-1, -8], [1, 8], [2, -1]]) {
      data[at] = value + steps * STEP;
      sum += coefficient * (await f());
    }
    data[at] = value;
    slopes.push(sum / (12 * STEP));
  }
  return slopes;
}

/** Compares the gradient of Σ y·c, for a random c, with finite differences of the forward pass. */
async function check(t, rule, name, [formula, ...given]) {
  const operands = given.map((operand) => (Array.isArray(operand) ? { dims: operand } : operand));
  const inputs = operands.map(({ dims, below }, at) => T.input(`x${at}`, dims, below ? 'int32' : 'float32'));
  const variables = inputs.filter((_, at) => !operands[at].below && !operands[at].fixed);
  const y = formula(...inputs);
  t.ok(dependencies([y]).some(({ op }) => op === rule), `${name}: uses the rule`);

  const runtime = new Runtime({ threads: 1 });
  const slopes = T.gradients(y.mul(T.input('c', y.shape)).sum(), variables);
  const outputs = Object.fromEntries(slopes.map((slope, at) => [`d${at}`, slope]));
  const [forward, backward] = [await runtime.compile(toOnnx({ y })), await runtime.compile(toOnnx({ y, ...outputs }))];
  for (const sizes of SIZES) {
    const random = new Random(rule, name, sizes.n);
    const feeds = Object.fromEntries(operands.map((operand, at) => [`x${at}`, draw(operand, sizes, random)]));
    const output = async () => (await runtime.run([{ graph: forward, feeds, fetch: ['y'] }]))[0].y;
    feeds.c = draw({ dims: (await output()).shape }, sizes, random);
    const loss = async () => (await output()).data.reduce((sum, value, at) => sum + value * feeds.c.data[at], 0);

    const [traced] = await runtime.run([{ graph: backward, feeds, fetch: Object.keys(outputs) }]);
    const shapes = variables.map(({ attributes }) => feeds[attributes.name].shape);
    t.strictSame(Object.values(traced).map(({ shape }) => shape), shapes, `${name}, n = ${sizes.n}: shapes`);
    const expected = [];
    for (const { attributes } of variables) expected.push(...(await differences(loss, feeds[attributes.name].data)));
    agree(t, Object.values(traced).flatMap(({ data }) => [...data]), expected, `${name}, n = ${sizes.n}`);
  }
}

t.strictSame(Object.keys(CASES).sort(), Object.keys(rules).sort(), 'every derivative rule has cases');

for (const [rule, cases] of Object.entries(CASES)) {
  t.test(rule, async (t) => {
    for (const [name, entry] of Object.entries(cases)) await check(t, rule, name, entry);
  });
}

const layer = (x, w) => T.matmul(x, w).tanh();
const REGIONS = {
  'recomputed, twice in a row': [(x, w) => T.recomputed(() => layer(x, w)).add(T.recomputed(() => layer(x.sin(), w))), ['n', 4], [4, 4]],
  'a reshaped tensor from outside': [
    (x) => [x.exp().reshape([-1])].map((flat) => T.recomputed(() => flat.sin().reshape([-1, 2]).mul(flat.reshape([-1, 2]))))[0],
    ['n', 4],
  ],
  'mapped over two stacks': [(a, b, w) => T.mapped([a, b], (x, y) => [layer(x, w).mul(y)])[0], ['n', 2, 4], ['n', 4], [4, 4]],
  'a stack that is also read whole': [(a) => T.mapped([a], (x) => [x.mul(a.sum([0]))])[0], ['n', 4]],
  'two results': [(a) => T.mapped([a], (x) => [x.exp(), x.sin(), x.cos()]).slice(1).reduce((p, q) => p.mul(q)), ['m', 2]],
  'chunks that need padding': [(x, w) => T.inChunks(2, [x], (rows) => [layer(rows, w)])[0], ['m', 4], [4, 3]],
  'chunks with indices': [(x, at) => T.inChunks(3, [x, at], (rows, of) => [T.logSoftmax(rows).pick(of)])[0], ['m', 4], indices('m', 4)],
  'chunks within a region': [
    (x, w) => T.recomputed(() => T.inChunks(2, [layer(x, w)], (rows) => [layer(rows, w)])[0].add(x)),
    ['m', 4],
    [4, 4],
  ],
};

t.test('regions', async (t) => {
  for (const [name, entry] of Object.entries(REGIONS)) await check(t, 'Region', name, entry);
  const x = { data: [1, 2, 3, 4, 5], dims: ['n'] };
  const { y, sizes } = await evaluate({ x }, ({ x }) => {
    const [y, sizes] = T.inChunks(4, [x], (rows) => [rows.square(), T.constant(1).expand(rows.shape).sum().expand(rows.shape)]);
    return { y, sizes };
  });
  t.same({ y, sizes }, { y: [1, 4, 9, 16, 25], sizes: [3, 3, 3, 3, 3] }, 'chunks are of equal size, and keep the order');
});

t.test('where finite differences say nothing', async (t) => {
  const slope = async (x, formula) => (await evaluate({ x }, ({ x }) => ({ dx: T.gradients(formula(x).sum(), [x])[0] }))).dx;
  t.same(await slope([2, 3], (x) => x.mul(x.detach())), [2, 3], 'detach stops the gradient');
  t.same(await slope([2, 3], (x) => x.greater(2.5).toFloat()), [0, 0], 'a comparison has none');
  t.same(await slope([1, 2], (x) => x.clip(1, 2)), [1, 1], 'clip passes it on its bounds');
  t.same(await slope([1], (x) => T.minimum(x, x.clip(0.8, 1.2))), [1], 'a tie counts once, as at a ratio of exactly 1');
  t.throws(() => T.gradients(T.input('x', [2]), []), /must be a scalar/);
});

t.test('a gather that repeats its indices loses no gradient on several threads', async (t) => {
  const [rows, count, width] = [3, 3000, 64];
  const x = T.input('x', ['rows', width]);
  const [dx] = T.gradients(x.gather(T.input('at', ['count'], 'int32')).sum(), [x]);
  const runtime = new Runtime({ threads: 4 });
  const at = integers(Array.from({ length: count }, (_, i) => i % rows));
  const feeds = { x: floats(new Float32Array(rows * width), [rows, width]), at };
  const graph = await runtime.compile(toOnnx({ dx, y: x }));
  const results = await runtime.run(Array(10).fill({ graph, feeds, fetch: ['dx'] }));
  t.same(new Set(results.flatMap((result) => [...result.dx.data])), new Set([count / rows]));
});
