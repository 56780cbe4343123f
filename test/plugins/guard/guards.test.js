import fc from 'fast-check';
import range from 'lodash/range.js';
import t from 'tap';
import { Random } from '#core/base/random.js';
import guards from '#plugins/guard/index.js';
import { configOf, taskOf } from '../../support/fake-trainer.js';

const config = configOf();
const defaultsOf = ({ schema }) => Object.fromEntries(Object.entries(schema.properties).map(([key, option]) => [key, option.default]));

/** A step of `groups` × `size` episodes. `chance(group)` is that of success, and `cut` that of a reply that is cut. */
function stepOf(random, { groups = 12, size = 8, chance, cut = 0, ...metrics }) {
  const episodes = range(groups).flatMap((group) => {
    const likelihood = chance(group);
    return range(size).map((rollout) => {
      const ending = random.next() < cut ? 'truncated' : 'done';
      const success = ending === 'done' && random.next() < likelihood;
      const turns = [{ prompt: { tokens: [1] }, reply: { text: `try ${rollout}`, tokens: [1] } }];
      return { task: taskOf(`t${group}`), group, ending, turns, score: { value: Number(success), success } };
    });
  });
  const wins = range(groups).map((group) => episodes.filter((episode) => episode.group === group && episode.score.success).length);
  const truncated = episodes.filter(({ ending }) => ending === 'truncated').length;
  const idle = wins.filter((count) => count === 0 || count === size).length / groups;
  const line = {
    reward_mean: wins.reduce((sum, count) => sum + count) / episodes.length,
    zero_advantage_fraction: idle,
    truncated_fraction: truncated / episodes.length,
    endings: { truncated },
    episodes: episodes.length,
    logprob_gap: 0.02 * random.next(),
    grad_norm: (1 - idle) * (0.5 + random.next()),
    sampled_entropy: 0.5 + 0.2 * random.next(),
    kl: null,
    ...metrics,
  };
  return { line, episodes };
}

/** The first alarm of each guard, with its step. */
function alarmsOf(steps, settingsAt, seed = 0) {
  const random = new Random('guards', seed);
  const built = guards.map((plugin) => [plugin.name, plugin.create(defaultsOf(plugin), { config, objective: {} })]);
  const [history, alarms] = [[], {}];
  for (const step of range(1, steps + 1)) {
    const { line, episodes } = stepOf(random, settingsAt(step, random));
    history.push(line);
    for (const [name, guard] of built) {
      const alarm = guard.watch({ history, episodes });
      if (alarm && !alarms[name]?.stops && (alarm.stops || !alarms[name])) alarms[name] = { step, ...alarm };
    }
  }
  return alarms;
}

t.test('healthy runs raise no alarm', async (t) => {
  const runs = {
    'one that learns, and grows sure': (step) => ({ chance: () => 0.1 + step / 100, sampled_entropy: 1 / step }),
    'a hard one, with 1% success': () => ({ chance: () => 0.01 }),
    'one in which only one task in twenty is ever solved': (_, random) => ({ chance: () => (random.next() < 0.05 ? 0.3 : 0) }),
    'a hard one with a single group a step': () => ({ groups: 1, chance: () => 0.03 }),
    'a small one with a third of its replies cut': () => ({ groups: 1, size: 4, chance: () => 0.5, cut: 0.3 }),
  };
  for (const [name, settingsAt] of Object.entries(runs)) {
    const property = fc.property(fc.nat(), (seed) => Object.keys(alarmsOf(70, settingsAt, seed)).length === 0);
    t.equal(fc.check(property, { seed: 6, numRuns: 8, endOnFailure: true }).counterexample, null, name);
  }
});

t.test('cut replies stop a large step at once, and small ones soon', async (t) => {
  t.match(alarmsOf(2, () => ({ chance: () => 1, cut: 0.9 })).truncation, { step: 1, stops: true, message: /max_new_tokens/ });
  t.match(alarmsOf(9, () => ({ groups: 1, size: 4, chance: () => 1, cut: 1 })).truncation, { step: 5, stops: true });
});

t.test('no signal stops hard tasks late and easy ones soon; mastering them is only a warning', async (t) => {
  t.match(alarmsOf(12, () => ({ chance: () => 0 })).no_signal, { step: 11, stops: true, message: /0 of 96 succeed/ });
  t.match(alarmsOf(4, () => ({ chance: () => 1 })).no_signal, { step: 3, stops: true, message: /too easy/ });
  t.match(alarmsOf(40, (step) => ({ chance: () => (step < 10 ? 0.7 : 1) })).no_signal, { stops: false, message: /too easy/ });
});

t.test('a fall in reward stops the run only together with a symptom', async (t) => {
  const falling = (symptom) => (step) => ({ chance: () => (step <= 15 ? 0.6 : 0.1), ...(step > 15 && symptom) });
  const rows = [
    [{ sampled_entropy: 0.01 }, /the entropy went from 0\.\d+ to 0\.0/],
    [{ sampled_entropy: 6 }, /the entropy went/],
    [{ grad_norm: 50 }, /the gradient's norm went/],
    [{ kl: 9 }, /the KL went/],
  ];
  for (const [symptom, message] of rows) t.match(alarmsOf(30, falling(symptom)).collapse, { stops: true, message });
  t.match(alarmsOf(30, falling({})).collapse, { stops: false, message: /may be collapsing/ });
  t.match(alarmsOf(30, (step) => ({ chance: () => 0.5, kl: step / 5 })).collapse, { stops: false, message: /the KL/ });
});
