import t from 'tap';
import { Random } from '#core/base/random.js';
import grpo from '#plugins/advantage/grpo.js';
import shuffled from '#plugins/advantage/shuffled.js';

const episodesOf = (...groups) => groups.flatMap((rewards, group) => rewards.map((value) => ({ group, score: { value } })));
const estimator = (options) => grpo.create({ normalize: true, epsilon: 1e-6, ...options });
const rounded = (values) => values.map((value) => Number(value.toFixed(6)));

t.test('grpo gives the values of verl and TRL', async (t) => {
  const cases = [
    [{}, [1, 0, 0, 0], [1.499997, -0.499999, -0.499999, -0.499999]],
    [{ epsilon: 1e-4 }, [1, 0, 0, 0], [1.4997, -0.4999, -0.4999, -0.4999]],
    [{ normalize: false }, [1, 0, 0, 0], [0.75, -0.25, -0.25, -0.25]],
    [{}, [1, 0.8, 0.5, 0.4, 0, 0, 0, 0], [1.642554, 1.146689, 0.402891, 0.154958, -0.836773, -0.836773, -0.836773, -0.836773]],
  ];
  for (const [options, rewards, expected] of cases) t.same(rounded(estimator(options).estimate(episodesOf(rewards))), expected);
});

t.test("leave_one_out gives RLOO's values, and with normalize NeMo RL's", async (t) => {
  const estimate = (normalize, ...groups) => estimator({ leave_one_out: true, normalize }).estimate(episodesOf(...groups));
  t.same(rounded(estimate(false, [1, 0, 0, 0])), [1, -0.333333, -0.333333, -0.333333]);
  t.same(rounded(estimate(false, [1, 0.2, 0.2, 0.6])), [0.666667, -0.4, -0.4, 0.133333]);
  t.same(rounded(estimate(true, [1, 0, 0, 0])), [1, -0.577349, -0.577349, -0.577349]);
  t.equal(estimate(true, [0, ...Array(7).fill(0.95)])[0], -0.95, 'equal others are not divided by their rounding error');
  t.strictSame(estimate(true, Array(7).fill(0.7), [0.7], [1, 0]), [...Array(8).fill(0), 1, -1]);
});

t.test('equal rewards and a group of one give exact zeros', async (t) => {
  t.strictSame(estimator().estimate(episodesOf(Array(7).fill(0.7), [0.1, 0.1, 0.1], [0.7])), Array(11).fill(0));
});

t.test('rewards that differ only by the order of a sum count as equal', async (t) => {
  t.strictSame(estimator({ epsilon: 0 }).estimate(episodesOf([0.1 + 0.2, 0.3], [0.1 + 0.2 - 0.3, 0])), [0, 0, 0, 0]);
  t.same(rounded(estimator({ leave_one_out: true }).estimate(episodesOf([0, 0.3, 0.1 + 0.2])))[0], -0.3);
});

t.test('each group has its own baseline, wherever its episodes lie', async (t) => {
  const [a, b, c, d] = episodesOf([1, 0], [10, 30]);
  t.same(estimator({ normalize: false }).estimate([a, c, b, d]), [0.5, -10, -0.5, 10]);
});

t.test("shuffled keeps each group's advantages, and breaks their tie to the rewards", async (t) => {
  const control = shuffled.create({}, { wrapped: estimator({ normalize: false }) });
  const episodes = episodesOf([4, 0, 0, 0], [0, 20]);
  const draws = Array.from({ length: 400 }, (_, step) => control.estimate(episodes, new Random(step)));
  t.same(new Set(draws.map((values) => `${values.slice(0, 4).sort()} ${values.slice(4).sort()}`)), new Set(['-1,-1,-1,3 -10,10']));
  // The winner keeps its advantage a quarter of the time: 100 ± 8.7.
  const kept = draws.filter(([winner]) => winner === 3).length;
  t.ok(kept > 70 && kept < 130, `${kept} of 400`);
});
