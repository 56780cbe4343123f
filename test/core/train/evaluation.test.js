import t from 'tap';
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

t.test('figures are given per template and tag, and masked tasks count nowhere', async (t) => {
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
    success_rate: 0.5,
    mean_reward: 0.75,
    episodes: 4,
    masked: 1,
    endings: { done: 4, env_error: 1 },
    by_template: { call: { episodes: 2 }, mail: { episodes: 2, masked: 1 } },
    by_tag: { seen: { no: { success_rate: 0, episodes: 1 } } },
  });
  t.hasStrict(compare(before, after), {
    success_rate: 0.25,
    pairs: 4,
    gained: 2,
    lost: 1,
    by_template: { call: { success_rate: 0.5 }, mail: { success_rate: 0 } },
  });
});
