import { join } from 'node:path';
import fc from 'fast-check';
import range from 'lodash/range.js';
import t from 'tap';
import { drawDays } from '#plugins/env/gridsim/days.js';
import gridsim from '#plugins/env/gridsim/index.js';
import { optimalSchedule, settle } from '#plugins/env/gridsim/market.js';
import { openSession } from '#plugins/env/gridsim/session.js';
import { optionsOf } from '../../support/plugin-options.js';

const battery = { unit_mwh: 5, k_dis: 2, k_ch: 3, soc_levels: 2, eta: 0.8, c_deg: 4, cycle_cap_units: 2, s0: 1, s_end_min: 1 };
const DAY = { battery, prices: [20, 100, 10, ...Array(21).fill(30)] };
const padded = (actions) => range(24).map((hour) => actions[hour] ?? 0);

async function submit(session, actions, name = 'submit_schedule') {
  const { observation, over } = await session.step({ type: 'tools', calls: [{ name, arguments: { actions } }] });
  return { ...JSON.parse(observation.results[0]), over };
}

t.test("profits and grades are those of GridSim's formulas", async (t) => {
  for (const [actions, profit_usd, score, violation = null, truncated_at = null] of [
    [[-1, 2, -1], 772.5, 1],
    [[0, 1, -1], 417.5, 0.632362],
    [[], 0, 0.2],
    [[0, 1], -145, 0.049838],
    [[-1, 2, -3], 210, 0.417476, 'soc_above_N', 2],
    [[-2, 2, -1], 0, 0.2, 'soc_above_N', 0],
    [[3], 0, 0.2, 'rate', 0],
    [[2], 0, 0.2, 'soc_below_0', 0],
    [[-1, 2, -1, 1], 772.5, 1, 'cycle_cap', 3],
  ]) {
    const session = openSession(DAY, false);
    t.hasStrict(
      await submit(session, padded(actions)),
      { submitted: true, over: true, profit_usd, violation, truncated_at },
      `[${actions}]`,
    );
    t.hasStrict(await session.verdict(), { score, goal: score === 1 });
  }
});

t.test('a bad call may be tried again, and no valid one earns 0', async (t) => {
  const session = openSession(DAY, false);
  for (const bad of [[1, 2], padded([0.5]), padded([true]), 'one two', undefined]) {
    t.match(await submit(session, bad), { submitted: false, over: false, error: /integer/ });
  }
  t.match(await submit(session, padded([]), 'check_schedule'), { error: /only tool/, over: false });
  t.equal((await session.verdict()).score, 0);
  t.hasStrict(await submit(session, `[${padded([-1, 2, -1]).join(' ')}]`), { submitted: true, profit_usd: 772.5 });
  t.match(await submit(session, padded([])), { error: /over/ }, 'the first valid schedule is final');
  t.equal((await session.verdict()).score, 1);
});

t.test('no schedule beats the optimum', async (t) => {
  const schedules = (hours) => (hours === 0 ? [[]] : schedules(hours - 1).flatMap((start) => range(-2, 3).map((last) => [...start, last])));
  const all = schedules(4);
  const days = drawDays('small', 'train', 0, 20);
  const prices = fc.array(fc.integer({ min: -30, max: 150 }), { minLength: 4, maxLength: 4 });
  const property = fc.property(fc.constantFrom(...days), prices, ({ battery }, prices) => {
    const day = { battery, prices };
    const best = Math.max(...all.map((actions) => settle(day, actions).profit));
    const { profit, violation } = settle(day, optimalSchedule(day));
    return violation === null && Math.abs(profit - best) < 1e-6;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 60 }));
});

t.test("the expert earns 1 at both sizes, and no seed trains on a test day's prices", async (t) => {
  for (const size of ['small', 'full']) {
    const env = gridsim.create(optionsOf(gridsim, { size, train_size: 4, test_size: 4 }));
    for (const task of (await env.tasks()).test) {
      const session = await env.reset(task);
      await session.step(await session.expert());
      t.equal((await session.verdict()).score, 1);
    }
  }
  const curves = (split, seed) => drawDays('small', split, seed, 300).map(({ prices }) => prices.join());
  const held = new Set(curves('test', 0));
  t.same(
    [0, 1].flatMap((seed) => curves('train', seed)).filter((curve) => held.has(curve)),
    [],
  );
});

t.test("a user's days are read, and a bad one is named by its line", async (t) => {
  const good = JSON.stringify(DAY);
  const dir = t.testdir({ 'a.jsonl': `${good}\n{"prices": [1, 50]}\n`, 'b.jsonl': `${good}\n\n{"prices": [1, "2"]}\n` });
  const tasks = (name) => gridsim.create(optionsOf(gridsim, { train_file: join(dir, name), test_size: 1 })).tasks();
  t.match((await tasks('a.jsonl')).train, [{ data: DAY }, { data: { prices: [1, 50], battery: { eta: Number } } }]);
  await t.rejects(tasks('b.jsonl'), /b.jsonl:3 {2}price 2 is not a finite number/);
});
