// A mixture of experts that computes only the chosen ones. The rows are sorted by expert into blocks of one size, as in MegaBlocks
// (Gale et al., 2022), so a layer is one batched product. The number of blocks is the most that any routing could need: no shape
// depends on a tensor's values, no row is dropped, and the padding at most about doubles the work.
import range from 'lodash/range.js';
import { constant, maximum, scatterAdd, withGradient, type Tensor } from '../../tensor/index.js';
import { joined, product, quotient } from '../../tensor/shape.js';
import type { Experts } from './architecture.js';

/** A GPU's running sum takes time quadratic in its length, so a long one is taken in runs of this many. */
const RUN = 64;

/** For each entry of a matrix, the sum of those above it. */
function sumAbove(x: Tensor): Tensor {
  const [rows, columns] = [x.shape[0]!, x.size(1)];
  const runs = x.pad([quotient(rows, RUN), RUN]).transpose([2, 0, 1]);
  const sums = runs.sumBefore().add(runs.sum([-1]).sumBefore().reshape([columns, -1, 1]));
  return sums.transpose([1, 2, 0]).reshape([-1, columns]).slice(0, 0, rows);
}

/**
 * For each row of x, Σ share × expert(row) over its chosen experts. x: [rows, width]. `chosen` (from `topK`) and `shares`: [rows, k].
 * `expert` is given rows, [any, width], and the layers of `experts` in their order. It must treat each row by itself.
 */
export function routed(
  { count, layers }: Experts,
  x: Tensor,
  { chosen, shares }: { readonly chosen: Tensor; readonly shares: Tensor },
  expert: (x: Tensor, ...layers: ((x: Tensor) => Tensor)[]) => Tensor,
): Tensor {
  const [rows, k] = [x.shape[0]!, chosen.size(1)];
  const choices = product([rows, k]);
  const height = quotient(choices, count);
  // An expert's last block has at most height − 1 rows of padding.
  const blocks = quotient(joined([choices, product([count, height]), -count]), height);

  const isChosen = chosen.toFloat().reshape([rows, k, 1]).sub(constant(range(count))).square().less(0.5).toFloat().sum([1]);
  const earlier = sumAbove(isChosen);
  const perBlock = constant(1).expand([height]).sum();
  const firstBlocks = isChosen.sum([0]).add(perBlock).sub(0.5).div(perBlock).floor().sumBefore();
  const blockNumbers = constant(1).expand([blocks]).sumBefore().reshape([-1, 1]);
  const owners = firstBlocks.less(blockNumbers.add(0.5)).toFloat().sum([1]).sub(1).toIndex();

  // Where each choice stands in the blocks; and for each place there, 1 + the number of its choice, or 0.
  const places = earlier.add(firstBlocks.mul(perBlock)).pick(chosen).reshape([-1]).toIndex();
  const numbers = earlier.sum([1], { keep: true }).add(constant(range(1, k + 1)));
  const taken = scatterAdd(numbers.reshape([-1]), places, 0, product([blocks, height]));
  const choiceAt = maximum(taken.sub(1), 0);

  const byRow = (sorted: Tensor): Tensor => sorted.gather(places).reshape([rows, k, -1]);
  const sorted = withGradient(x.gather(choiceAt.add(0.5).div(k).floor().toIndex()), [x], (g) => [byRow(g).sum([1])]);
  const inBlocks = layers.map((layer) => (y: Tensor) => layer(y.reshape([blocks, height, -1]), owners).reshape([y.shape[0]!, -1]));
  const computed = expert(sorted, ...inBlocks);
  const outputs = withGradient(byRow(computed), [computed], (g) => [
    g.reshape([choices, -1]).gather(choiceAt.toIndex()).mul(taken.greater(0).toFloat().reshape([-1, 1])),
  ]);
  return outputs.mul(shares.reshape([rows, k, 1])).sum([1]);
}
