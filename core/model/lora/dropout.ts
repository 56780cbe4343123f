// Dropout whose masks are a hash of the update, the layer, and a token's id and position. So a layer that is run again draws the
// same mask, and so does a token in whichever micro-batch it lands.
import { Random } from '../../base/random.js';
import { floats, scalar, type Feeds } from '../../tensor/data.js';
import { constant, input, matmul, type Tensor } from '../../tensor/index.js';

/** A prime so small that the sums of products below are exact, even in a GPU's TF32. */
const PRIME = 1021;
const KEYS = 5;

const modulo = (x: Tensor): Tensor => x.sub(x.add(0.5).div(PRIME).floor().mul(PRIME));
const residues = (random: Random, count: number): number[] => Array.from({ length: count }, () => random.int(PRIME));

/** `rows` is as in `Weights.forRows`. Any two entries are dropped independently, each with the probability that is fed. */
export function dropOut(layer: string, x: Tensor, rows: Tensor): Tensor {
  const random = new Random('dropout', layer);
  const mixing = constant(residues(random, rows.size(1) * KEYS), [rows.size(1), KEYS]);
  const keys = modulo(matmul(modulo(rows), mixing).add(constant(residues(random, KEYS))));
  const columns = input('dropout:columns', [KEYS, 'widest']).slice(1, 0, x.size(1));
  const dropped = input('dropout:residues', []);
  const kept = modulo(matmul(keys, columns)).greater(dropped.sub(0.5)).toFloat();
  return x.mul(kept.mul(constant(PRIME).div(constant(PRIME).sub(dropped))));
}

/** `widest` is the most inputs that an adapted layer has. The rate is rounded to a multiple of 1/1021. */
export function dropoutFeeds(rate: number, widest: number, random: Random): Feeds {
  return {
    'dropout:columns': floats(residues(random, KEYS * widest), [KEYS, widest]),
    'dropout:residues': scalar(Math.min(PRIME - 1, Math.ceil(rate * PRIME - 0.5))),
  };
}
