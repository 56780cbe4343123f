import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { limiter } from '#core/base/concurrency.js';

const [limit, begun] = [limiter(2), []];
let [running, most] = [0, 0];
const work = async (index) => {
  begun.push(index);
  most = Math.max(most, ++running);
  await nextTurn();
  running--;
  if (index % 2 === 1) throw new Error('odd');
  return index;
};
const results = await Promise.allSettled([0, 1, 2, 3, 4].map((index) => limit(() => work(index))));
t.same([begun, most], [[0, 1, 2, 3, 4], 2], 'work begins in order, two at a time');
t.same(results.map(({ value, reason }) => value ?? reason.message), [0, 'odd', 2, 'odd', 4], 'a failure frees its place');
