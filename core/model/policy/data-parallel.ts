// Sharing a batch out among workers.
import sortBy from 'lodash/sortBy.js';
import type { Random } from '../../base/random.js';
import type { Policy } from './policy.js';

/** What one worker does with its own copy of the model. */
export type Worker = Pick<Policy, 'generate' | 'logprobs' | 'logKeptMass' | 'accumulate'>;

/** Cuts indices into `count` runs of about equal length, since neighbours share prefixes. Items with the same `unitOf` stay together. */
export function shares<T>(items: readonly T[], count: number, unitOf?: (item: T) => number | undefined): number[][] {
  const result = Array.from({ length: count }, (): number[] => []);
  const placed = new Map<number | undefined, number[]>();
  items.forEach((item, at) => {
    const unit = unitOf?.(item);
    const share = placed.get(unit) ?? result[Math.floor((at * count) / items.length)]!;
    if (unit !== undefined) placed.set(unit, share);
    share.push(at);
  });
  return result;
}

/** Workers as one. Each adds to a gradient sum of its own. */
export function combine(workers: readonly Worker[]): Worker {
  /** An episode is known by its random stream, and goes back to the worker that has its earlier turns in the cache. */
  const homes = new WeakMap<Random, number>();
  /** The `isOver` of each worker's episodes. */
  const residents = workers.map(() => new Set<() => boolean>());

  async function spread<T, R>(
    items: readonly T[],
    parts: readonly (readonly number[])[],
    work: (worker: Worker, share: T[], index: number) => Promise<readonly R[]>,
  ): Promise<R[]> {
    const results = new Array<R>(items.length);
    const run = async (share: readonly number[], index: number): Promise<void> => {
      if (share.length === 0) return;
      (await work(workers[index]!, share.map((at) => items[at]!), index)).forEach((result, at) => (results[share[at]!] = result));
    };
    await Promise.all(parts.map(run));
    return results;
  }

  return {
    generate: (requests, settings) => {
      const parts = workers.map((): number[] => []);
      for (const some of residents) for (const isOver of some) if (isOver()) some.delete(isOver);
      // Episodes that begin one by one would otherwise all go to the first worker.
      const emptiestFirst = sortBy([...workers.keys()], (index) => residents[index]!.size);
      shares(requests, workers.length).forEach((share, index) => {
        for (const at of share) {
          const { random, continues, isOver } = requests[at]!;
          const home = homes.get(random) ?? emptiestFirst[index]!;
          parts[home]!.push(at);
          if (continues) homes.set(random, home);
          if (isOver) residents[home]!.add(isOver);
        }
      });
      return spread(requests, parts, (worker, share) => worker.generate(share, settings));
    },
    logprobs: (sequences, weights, settings) =>
      spread(sequences, shares(sequences, workers.length), (worker, share) => worker.logprobs(share, weights, settings)),
    logKeptMass: (sequences, truncation, settings) =>
      spread(sequences, shares(sequences, workers.length), (worker, share) => worker.logKeptMass(share, truncation, settings)),
    accumulate: async (sequences, settings) => {
      const losses = workers.map(() => 0);
      const results = await spread(sequences, shares(sequences, workers.length, ({ sample }) => sample), async (worker, share, index) => {
        const result = await worker.accumulate(share, settings);
        losses[index] = result.loss;
        return result.sequences;
      });
      return { loss: losses.reduce((sum, loss) => sum + loss), sequences: results };
    },
  };
}
