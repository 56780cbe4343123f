// Ranks a group without position bias. The judge sees the group once in each rotation, so each attempt stands in each position once, and
// what a position is worth adds the same to all. Equal attempts are shown once, and so tie exactly.
import meanBy from 'lodash/meanBy.js';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import { Random } from 'recipe-rl';
import type { Judgement } from './client.js';
import { digestOf, type Attempt } from './prompt.js';

export interface Standing {
  /** The share of the group's others that it beats, where a tie is half. Alone, it is 0.5. */
  readonly rank: number;
  readonly grade: number;
  /** The reply to the first order. */
  readonly reply: string;
  readonly position: number;
}

/** With fewer `orders` than attempts, the rotations are spread evenly, and a position's worth is noise that favours no attempt. */
export async function standings(
  attempts: readonly Attempt[],
  orders: number | null,
  judge: (shown: readonly Attempt[]) => Promise<Judgement>,
): Promise<Standing[]> {
  const digests = attempts.map(digestOf);
  const distinct = [...new Set(digests)].sort();
  // Keyed by the texts alone, so that the cache knows the group again whichever rollout wrote which.
  const order = new Random('judge', ...distinct).shuffled(distinct);
  const [size, count] = [order.length, Math.min(orders ?? Infinity, order.length)];
  const rounds = await Promise.all(
    range(count).map(async (round) => {
      const shift = Math.floor((round * size) / count);
      const shown = [...order.slice(shift), ...order.slice(0, shift)];
      const { grades, reply } = await judge(shown.map((digest) => attempts[digests.indexOf(digest)]!));
      return { reply, gradeOf: (digest: string): number => grades[shown.indexOf(digest)]! };
    }),
  );
  return digests.map((own, index) => {
    const others = digests.filter((_, at) => at !== index);
    const wins = sumBy(rounds, ({ gradeOf }) => sumBy(others, (other) => (1 + Math.sign(gradeOf(own) - gradeOf(other))) / 2));
    // Rounded, or the order of the sum would part equal grades, or put one below the mark for success.
    const grade = Number(meanBy(rounds, ({ gradeOf }) => gradeOf(own)).toFixed(9));
    return { rank: others.length > 0 ? wins / (count * others.length) : 0.5, grade, reply: rounds[0]!.reply, position: order.indexOf(own) };
  });
}
