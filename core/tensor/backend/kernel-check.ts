// Tries CUDA's two fast paths, fused attention and replayed steps, against the stock operators on the user's own GPU. A run goes without
// one that disagrees.
import range from 'lodash/range.js';
import { Random } from '../../base/random.js';
import { floats, integers, longs } from '../data.js';
import { fusedAttention } from '../fused-attention.js';
import { attention, gradients, input, matmul, softmax, where, withRows, type Tensor } from '../index.js';
import { toOnnx } from '../onnx.js';
import type { Backend } from './backend.js';

/** Of a result's length, as a vector. Rounding to bfloat16 moves it by under 0.01, and a wrong kernel by about 1. */
const TOLERANCE = 0.03;
/** Between them they launch every kernel. Two query heads share a key head. */
const TRIALS = [16, 72].flatMap((size) => [1, 64].map((keyHeads) => ({ size, keyHeads, tokens: 150 })));
/** The random inputs are products of two matrices of this rank, so that few numbers are drawn. */
const RANK = 8;

/** Causal attention and its gradient, both ways: for each result, the stock operators' squared length and the squared distance from it. */
async function trial(backend: Backend, { size, keyHeads, tokens }: (typeof TRIALS)[number]): Promise<Record<string, number[]>> {
  const random = new Random('kernels');
  const feeds = {
    counts: longs([tokens], [1, 1]),
    keys: integers(range(tokens), [1, 1, tokens]),
    to: integers(range(tokens).fill(tokens), [1, 1, tokens]),
    ranges: integers(range(tokens).flatMap((key) => [key, tokens]), [tokens, 2]),
    places: floats(range(2 * tokens).map((row) => Math.floor(row / 2)), [2 * tokens, 1]),
  };
  const fed = (name: keyof typeof feeds): Tensor => input(name, feeds[name].shape, feeds[name].dtype);
  const factors: Record<string, ReturnType<typeof floats>> = {};
  const factor = (name: string, rows: number): Tensor => {
    factors[name] = floats(range(rows * RANK).map(() => random.normal() / RANK ** 0.25), [rows, RANK]);
    return input(name, [rows, RANK]);
  };
  const drawn = (name: string, heads: number): Tensor =>
    matmul(factor(`${name}:rows`, tokens), factor(`${name}:columns`, heads * size), { transposeB: true });
  const [q, k, v, g] = [drawn('q', 2 * keyHeads), drawn('k', keyHeads), drawn('v', keyHeads), drawn('g', 2 * keyHeads)];

  const byHead = (x: Tensor): Tensor => x.reshape([tokens, keyHeads, -1]).transpose([1, 0, 2]).reshape([keyHeads, -1, size]);
  const mask = where(fed('places').less(fed('keys').toFloat()), -1e30, 0);
  const stock = attention(byHead(q.div(Math.sqrt(size))), byHead(k), byHead(v), mask).reshape([keyHeads, tokens, -1]).transpose([1, 0, 2]);
  const fused = fusedAttention(q, k, v, size, [fed('counts'), fed('keys'), fed('keys'), fed('to'), fed('ranges')], fed('ranges'));
  const [wanted, found] = [stock.reshape(q.shape), fused].map((y) => [y, ...gradients(y.mul(g).sum(), [q, k, v])]) as [Tensor[], Tensor[]];
  const names = ['output', "queries' gradient", "keys' gradient", "values' gradient"];
  const outputs = Object.fromEntries(
    names.flatMap((name, at) => [
      [`length of ${name}`, wanted[at]!.square().sum()],
      [`error of ${name}`, found[at]!.sub(wanted[at]!).square().sum()],
    ]),
  );
  const graph = await backend.compile(toOnnx(outputs));
  const [sums] = await backend.run([{ graph, feeds: { ...feeds, ...factors }, fetch: Object.keys(outputs) }]);
  return Object.fromEntries(names.map((name) => [name, ['length', 'error'].map((part) => Number(sums![`${part} of ${name}`]!.data[0]))]));
}

/** How fused attention fails on this backend. Undefined if it does not. */
export async function fusedAttentionFault(backend: Backend, trials = TRIALS): Promise<string | undefined> {
  for (const sizes of trials) {
    for (const [name, [length, error]] of Object.entries(await trial(backend, sizes))) {
      if (error! <= TOLERANCE ** 2 * length!) continue;
      return `its ${name} differs from the stock operators' by ${(100 * Math.sqrt(error! / length!)).toFixed(0)}%`;
    }
  }
  return undefined;
}

/** The same for replays. Each step writes a row into a cache and attends to all of it, as decoding does. */
export async function replayFault(backend: Backend): Promise<string | undefined> {
  const [steps, size] = [4, 8];
  const x = input('x', [1, size]);
  const cache = withRows(input('cache', [steps, size]), input('page', [1, 1], 'int64'), x);
  const graph = await backend.compile(toOnnx({ written: cache, y: matmul(softmax(matmul(x, cache, { transposeB: true })), cache) }));
  const reader = await backend.compile(toOnnx({ read: input('y', [1, size]).neg() }));
  const decode = async (replays: boolean): Promise<number[]> => {
    const random = new Random('replays');
    await backend.zero({ cache: { shape: [steps, size], dtype: 'float32' } });
    const calls = range(steps).flatMap((step) => {
      const feeds = { x: floats(range(size).map(() => random.normal()), [1, size]), page: longs([step], [1, 1]) };
      return [{ graph, feeds, inPlace: { written: 'cache' }, keep: { y: 'y' }, replays }, { graph: reader, fetch: ['read'] }];
    });
    const results = await backend.run(calls.map((call) => ({ ...call, repeats: true })));
    return results.flatMap(({ read }) => [...((read?.data ?? []) as Float32Array)]);
  };
  const [wanted, found] = [await decode(false), await decode(true)];
  return found.every((value, at) => Math.abs(value - wanted[at]!) < 1e-4) ? undefined : 'a replayed step differs from a plain one';
}
