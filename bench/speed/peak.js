import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import { input, matmul } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';

const SIZE = 2048;

/** The best rate, in operations a second, at which ONNX Runtime multiplies two large float32 matrices. */
export async function peakFlops(threads) {
  const runtime = new Runtime({ threads });
  const x = input('x', [SIZE, SIZE]);
  const graph = await runtime.compile(toOnnx({ y: matmul(x, x).sum() }));
  const feeds = { x: floats(new Float32Array(SIZE * SIZE).fill(1 / SIZE), [SIZE, SIZE]) };
  let best = Infinity;
  for (let round = 0; round < 40; round++) {
    const start = performance.now();
    await runtime.run([{ graph, feeds, fetch: ['y'] }]);
    best = Math.min(best, performance.now() - start);
  }
  return (2000 * SIZE ** 3) / best;
}
