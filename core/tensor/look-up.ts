// Gathers whose gradients move whole rows. The usual gradient adds a value at a time, which on the CPU costs as much as 30 gathers.
import { integers, type Feeds } from './data.js';
import { cast, concat, input, scatterAdd, withGradient, withRows, zeros, type Tensor } from './tensor.js';

/** A round of the gradient's gathers is worth its while if at least this share of the rows has an entry left for it. */
const WORTHWHILE = 1 / 12;
/** The rounds together have at most so many times the entries, which bounds their memory. */
const MOST_SPREAD = 2;

/** `x.gather(indices)`, for indices of which none repeats. */
export function distinctRows(x: Tensor, indices: Tensor): Tensor {
  return withGradient(x.gather(indices), [x], (g) => [withRows(zeros(x.shape), cast(indices.reshape([-1, 1]), 'int64'), g)]);
}

/** `x.gather(indices, 1)`, for x of [heads, rows, size] and the feeds of `lookUpFeeds`. */
export function lookUp(name: string, x: Tensor, indices: Tensor): Tensor {
  const [heads, rows, size] = [x.size(0), x.shape[1]!, x.size(2)];
  const rounds = input(`${name}:rounds`, [`${name}_rounds`, rows], 'int32');
  const [rest, restRows] = ['rest', 'rest_rows'].map((part) => input(`${name}:${part}`, [`${name}_rest`], 'int32'));
  return withGradient(x.gather(indices, 1), [x], (g) => {
    const entries = concat(g, zeros([heads, 1, size]), 1);
    const gathered = entries.gather(rounds.reshape([-1]), 1).reshape([heads, ...rounds.shape, size]).sum([1]);
    return [gathered.add(scatterAdd(entries.gather(rest!, 1), restRows!, 1, rows))];
  });
}

/** Round n names each row's n-th entry of `indices`, or the zeros after the last. Entries that do not `count` must have no gradient. */
export function lookUpFeeds(name: string, indices: Int32Array, rows: number, counts: (entry: number) => boolean): Feeds {
  const [uses, byRound, blank] = [new Int32Array(rows), [[]] as number[][], indices.length];
  indices.forEach((row, entry) => {
    if (counts(entry)) (byRound[uses[row]!++] ??= []).push(entry);
  });
  const most = (MOST_SPREAD * indices.length) / rows;
  const gathered = byRound.filter((entries, round) => round === 0 || (round + 1 <= most && entries.length >= WORTHWHILE * rows));
  const rounds = new Int32Array(gathered.length * rows).fill(blank);
  gathered.forEach((entries, round) => entries.forEach((entry) => (rounds[round * rows + indices[entry]!] = entry)));
  // The runtime's kernels are not all defined on empty tensors.
  const rest = [blank, ...byRound.slice(gathered.length).flat()];
  return {
    [`${name}:rounds`]: integers(rounds, [gathered.length, rows]),
    [`${name}:rest`]: integers(rest),
    [`${name}:rest_rows`]: integers(rest.map((entry) => indices[entry] ?? 0)),
  };
}
