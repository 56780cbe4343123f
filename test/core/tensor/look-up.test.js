import range from 'lodash/range.js';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats, integers } from '#core/tensor/data.js';
import { gradients, input } from '#core/tensor/index.js';
import { lookUp, lookUpFeeds } from '#core/tensor/look-up.js';
import { toOnnx } from '#core/tensor/onnx.js';

const ROWS = 40;

for (const [what, indices, rest] of [
  ['each row once', range(ROWS), 0],
  ['one row in all', [7], 0],
  ['more rounds than memory allows', range(80).map((at) => at % 8), 48],
  ['two rows far more often than the others', [...range(ROWS), ...range(20), ...range(30).map((at) => at % 2)], 30],
]) {
  t.test(`the gradient sums each row's entries: ${what}`, async (t) => {
    const random = new Random(what);
    const weights = indices.map(() => 1 + random.int(9));
    const x = input('x', [1, 'rows', 1]);
    const total = lookUp('a', x, input('indices', ['entries'], 'int32')).reshape([-1]).mul(input('weights', ['entries'])).sum();
    const tables = lookUpFeeds('a', Int32Array.from(indices), ROWS, () => true);
    const feeds = { ...tables, x: floats(range(ROWS), [1, ROWS, 1]), indices: integers(indices), weights: floats(weights) };
    const runtime = new Runtime({ threads: 1 });
    const graph = await runtime.compile(toOnnx({ gradient: gradients(total, [x])[0] }));
    const [{ gradient }] = await runtime.run([{ graph, feeds, fetch: ['gradient'] }]);

    const expected = Array(ROWS).fill(0);
    indices.forEach((row, at) => (expected[row] += weights[at]));
    t.strictSame([...gradient.data], expected);
    t.equal(tables['a:rest'].data.length - 1, rest, 'entries that are scattered');
  });
}
