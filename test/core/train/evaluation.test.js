import t from 'tap';
import { Random } from '#core/base/random.js';
import { compare, summarize } from '#core/train/figures.js';
import { pairedInterval, wilson } from '#core/train/intervals.js';

const rounded = (interval) => interval.map((bound) => Number(bound.toFixed(4)));

t.test("Wilson intervals are those of SciPy's binomtest", async (t) => {
  t.same(rounded(wilson(81, 263)), [0.2553, 0.3662]);
  t.same(rounded(wilson(15, 148)), [0.0624, 0.1605]);
  t.same(rounded(wilson(0, 20)), [0, 0.1611]);
  t.same(rounded(wilson(29, 29)), [0.883, 1]);
});

t.test('the paired interval covers the true gain about 95% of the time', async (t) => {
  const count = 40;
  const logFactorial = [0];
  for (let n = 1; n <= count; n++) logFactorial.push(logFactorial[n - 1] + Math.log(n));
  // Chances of both, gained, lost and neither. Where outcomes are correlated, an unpaired interval would cover over 99%.
  for (const chances of [[0.4, 0.15, 0.05, 0.4], [0.25, 0.25, 0.25, 0.25], [0.05, 0.5, 0.3, 0.15]]) {
    const gain = chances[1] - chances[2];
    let coverage = 0;
    for (let both = 0; both <= count; both++) {
      for (let gained = 0; both + gained <= count; gained++) {
        for (let lost = 0; both + gained + lost <= count; lost++) {
          const cells = { both, gained, lost, neither: count - both - gained - lost };
          const [low, high] = pairedInterval(cells);
          const logChance = Object.values(cells).reduce((sum, n, cell) => sum + n * Math.log(chances[cell]) - logFactorial[n], 0);
          if (low <= gain && gain <= high) coverage += Math.exp(logFactorial[count] + logChance);
        }
      }
    }
    t.ok(coverage > 0.935 && coverage < 0.975, `${chances}: ${coverage.toFixed(3)}`);
  }
});

t.test('figures are given per template and tag, and a masked episode is a failure', async (t) => {
  const outcomes = (...results) =>
    results.map((success, index) => ({
      task: `task${index}`,
      template: index < 2 ? 'call' : 'mail',
      tags: index === 0 ? { seen: 'no' } : {},
      ending: success === null ? 'env_error' : 'done',
      success,
      reward: success === null ? null : success ? 1 : 0.5,
    }));
  const [before, after] = [outcomes(false, true, null, true, false), outcomes(true, true, true, false, true)];
  t.hasStrict(summarize(before), {
    success_rate: 0.4,
    mean_reward: 0.6,
    episodes: 5,
    masked: 1,
    endings: { done: 4, env_error: 1 },
    by_template: { call: { episodes: 2 }, mail: { episodes: 3, masked: 1 } },
    by_tag: { seen: { no: { success_rate: 0, episodes: 1 } } },
  });
  t.hasStrict(compare(before, after), {
    success_rate: 0.4,
    pairs: 5,
    masked: 1,
    gained: 2,
    lost: 1,
    by_template: { call: { success_rate: 0.5 }, mail: { success_rate: 1 / 3 } },
  });
});

const outcomesOf = (rewards, templateOf = () => 'one') =>
  rewards.map((reward, index) => {
    const success = reward === null ? null : reward === 1;
    return { task: `task${index}`, template: templateOf(index), tags: {}, ending: 'done', success, reward };
  });
const times = (count, value) => Array(count).fill(value);

t.test('a gain is clear only if it holds however the masked episodes would have gone', async (t) => {
  const after = outcomesOf([...times(80, 1), ...times(20, 0)]);
  const gainFrom = (others) => compare(outcomesOf([...times(50, 1), ...times(30, others), ...times(20, 0)]), after);
  const [scored, masked] = [gainFrom(0), gainFrom(null)];
  t.ok(scored.interval[0] > 0.2 && scored.reward_interval[0] > 0.2);
  t.same([masked.success_rate, masked.masked, masked.gained], [0.3, 30, 0]);
  t.same(masked.interval, [gainFrom(1).interval[0], scored.interval[1]], 'it spans their all succeeding and their all failing');
  t.ok(masked.interval[0] < 0 && masked.reward_interval[0] < 0);
});

t.test('a masked episode has the lowest reward, which for costs is not 0', async (t) => {
  t.equal(summarize(outcomesOf([1, 1, 1, null])).mean_reward, 0.75);
  t.equal(summarize(outcomesOf([-2, -4, null])).mean_reward, -10 / 3);
  t.hasStrict(summarize(outcomesOf([null, null])), { success_rate: 0, mean_reward: null, episodes: 2, masked: 2 });
});

t.test("a reward's intervals stay in its range", async (t) => {
  const binary = summarize(outcomesOf([1, 1, 0]));
  t.same(binary.reward_interval, binary.interval);
  t.same(summarize(outcomesOf([0.9, 0.8, 0.1])).reward_interval, [0, 1]);
  t.same(compare(outcomesOf([0.9, 0.1]), outcomesOf([0.1, 0.9])).reward_interval, [-1, 1]);
  // 4 ± 4.303 × 3 / √3
  t.same(summarize(outcomesOf([1, 4, 7])).reward_interval.map((end) => end.toFixed(2)), ['0.00', '11.45']);
});

t.test('the interval over templates is about that of a bootstrap over templates', async (t) => {
  const solved = [...times(14, 10), ...times(7, 0), 2, 3, 5, 5, 6, 7, 7, 8, 9];
  const rewards = solved.flatMap((count) => [...times(count, 1), ...times(10 - count, 0)]);
  const {
    success_rate: rate,
    interval,
    template_interval: wide,
    by_template,
  } = summarize(outcomesOf(rewards, (index) => `t${Math.floor(index / 10)}`));
  const random = new Random('bootstrap');
  const means = times(4000).map(() => solved.reduce((sum) => sum + random.pick(solved), 0) / 300).sort((a, b) => a - b);
  t.same([rate, interval.map((end) => end.toFixed(3))], [0.64, ['0.584', '0.692']]);
  t.ok(Math.abs(wide[0] - means[100]) < 0.025 && Math.abs(wide[1] - means[3900]) < 0.025, `${wide}`);
  t.equal(by_template.t0.template_interval, null);
});
