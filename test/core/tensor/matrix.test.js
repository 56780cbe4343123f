import t from 'tap';
import { Random } from '#core/base/random.js';
import { floats, integers } from '#core/tensor/data.js';
import { gradients, input } from '#core/tensor/index.js';
import { heldMatrix } from '#core/tensor/matrix.js';
import { toOnnx } from '#core/tensor/onnx.js';
import { compact } from '#core/tensor/quantization.js';
import { agree, relativeError } from '../../support/agree.js';
import { RoundingRuntime } from '../../support/emitted.js';

const [ROWS, INPUTS, OUTPUTS] = [3, 96, 5];
const random = new Random('matrix');
const normal = (shape, size = 1) => floats(Array.from({ length: shape[0] * shape[1] }, () => size * random.normal()), shape);
const w = normal([OUTPUTS, INPUTS], 0.05);

/** [rows, columns] entries, each a sum of `count` terms. */
function sums(rows, columns, count, term) {
  const entry = (i, j) => Array.from({ length: count }, (_, k) => term(i, j, k)).reduce((a, b) => a + b);
  return Array.from({ length: rows * columns }, (_, at) => entry(Math.floor(at / columns), at % columns));
}

async function run(form, half, x, g) {
  const matrix = heldMatrix('w', w.shape, form, half);
  const from = input('x', ['n', INPUTS]);
  const y = matrix.apply(from);
  const [dx, dw] = gradients(y.mul(input('g', y.shape)).sum(), form.startsWith('int') ? [from] : [from, matrix.held]);
  const outputs = { y, dx, ...(dw && { dw }), dense: matrix.dense(), rows: matrix.rows(input('at', ['m'], 'int32')) };
  const feeds = { x, g, at: integers([4, 1]), ...(Object.fromEntries(compact('w', w, form))) };
  const runtime = new RoundingRuntime({ threads: 1 });
  return (await runtime.run([{ graph: await runtime.compile(toOnnx(outputs)), feeds, fetch: Object.keys(outputs) }]))[0];
}

for (const [form, half, step] of [
  ['float16', 'float16', 2 ** -11],
  ['bfloat16', 'bfloat16', 2 ** -8],
  ['int8', undefined, 2 ** -7],
  ['int4', undefined, 2 ** -3],
  ['int4', 'float16', 2 ** -3],
]) {
  t.test(`${form}${half ? `, with ${half} products` : ''}`, async (t) => {
    // Float16 ends at 65,504, and has nothing below 6e-8.
    const [x, g] = [normal([ROWS, INPUTS], 1e6), normal([ROWS, OUTPUTS], 1e-10)];
    const { y, dx, dw, dense: { data: held }, rows } = await run(form, half, x, g);
    const error = relativeError(held, w.data);
    t.ok(error <= step && error >= step / 8, `the matrix is within a step, and is rounded: ${error}`);
    t.same([...rows.data], [4, 1].flatMap((row) => [...held.subarray(row * INPUTS, (row + 1) * INPUTS)]), 'rows');

    const tolerance = { float16: 3e-3, bfloat16: 1e-2 }[half] ?? 1e-5;
    agree(t, y.data, sums(ROWS, OUTPUTS, INPUTS, (i, j, k) => x.data[i * INPUTS + k] * held[j * INPUTS + k]), 'x·Wᵀ', tolerance);
    agree(t, dx.data, sums(ROWS, INPUTS, OUTPUTS, (i, j, k) => g.data[i * OUTPUTS + k] * held[k * INPUTS + j]), 'g·W', tolerance);
    const outer = sums(OUTPUTS, INPUTS, ROWS, (i, j, k) => g.data[k * OUTPUTS + i] * x.data[k * INPUTS + j]);
    if (form === half) agree(t, dw.data, outer, 'gᵀ·x', tolerance);
    const still = await run(form, half, normal([ROWS, INPUTS], 0), normal([ROWS, OUTPUTS], 0));
    t.ok([...still.y.data, ...still.dx.data].every((value) => value === 0), 'zeros stay zeros');
  });
}

t.test('float16 as IEEE 754 has it', async (t) => {
  const cases = [[1, 0x3c00], [-2, 0xc000], [65504, 0x7bff], [2 ** -14, 0x0400], [2 ** -24, 1], [2 ** -25, 0], [3 * 2 ** -25, 2]];
  const rounded = [[1 / 3, 0x3555], [1 + 2 ** -11, 0x3c00], [1 + 3 * 2 ** -11, 0x3c02]];
  const [[, { data }]] = compact('w', floats([...cases, ...rounded].map(([value]) => value)), 'float16');
  t.same([...data], [...cases, ...rounded].map(([, bits]) => bits));
  t.throws(() => compact('w', floats([1e5]), 'float16'), /w holds 100000, which float16 cannot/);
});
