import t from 'tap';
import { Random } from '#core/base/random.js';
import { estimateAdvantages } from '#core/train/advantages.js';
import { learn } from '#core/train/learn.js';
import shuffled from '#plugins/advantage/shuffled.js';
import { fakeTrainer, rolloutObjective } from '../../support/fake-trainer.js';

const turnOf = (length) => ({ prompt: { tokens: [1], images: [] }, reply: { tokens: new Array(length).fill(2), logprobs: [] } });
const episodes = [[2, 1], [3], [1, 1]].map((lengths, index) => ({ id: `e${index}`, group: index >> 1, turns: lengths.map(turnOf) }));

t.test('what does not fit its episode is refused, with its place', async (t) => {
  const giving = (values) => () => estimateAdvantages(fakeTrainer({ advantage: { estimate: () => values } }), episodes, 1);
  t.strictSame(giving([[[1, 2], 3], 4, [5, 6]])(), [[[1, 2], 3], 4, [5, 6]]);
  for (const [values, message] of [
    [[1, 2], /for each of 3 episodes, or for each turn or token of one\n {2}it gave \[ 1, 2 \]/],
    [Promise.resolve([]), /it gave Promise/],
    [[1, NaN, 1], /for episode e1, it is NaN/],
    [[[1], 1, 1], /for episode e0, it has 1 values for 2 turns/],
    [[1, [[1, 2]], 1], /for episode e1, turn 1 has 2 values for 3 tokens/],
    [[1, 1, [0, [Infinity]]], /for episode e2, turn 2 has Infinity/],
    [[[1, undefined], 1, 1], /for episode e0, turn 2 has undefined/],
  ]) {
    t.throws(giving(values), message);
  }
});

t.test('a sample is skipped, or dropped, only if none of its tokens has an advantage', async (t) => {
  const trained = async (loss) => {
    const { config, policy } = fakeTrainer({ config: { loss: { aggregation: 'token-mean', ...loss } } });
    await learn({ config, policy, objective: rolloutObjective }, episodes, [[[0, -1], 0], [[0, 0, 0]], 2], 1);
    return policy.calls.accumulate[0].sequences.map(({ advantage, weight }) => [advantage, 1 / weight]);
  };
  t.strictSame(await trained({ sample_unit: 'turn' }), [[[0, -1], 8], [2, 8], [2, 8]]);
  t.strictSame(await trained({ sample_unit: 'turn', drop_zero_advantage: true }), [[[0, -1], 4], [2, 4], [2, 4]]);
  t.strictSame(await trained({ sample_unit: 'episode', drop_zero_advantage: true }), [[[0, -1], 5], [0, 5], [2, 5], [2, 5]]);
});

t.test("the shuffled control moves turns' and tokens' advantages within their group", async (t) => {
  for (const [given, shape, values] of [
    [[[1, 2], 3, [8, 9]], '[[0,0],[0],[0,0]]', '1,2,3 8,9'],
    [[[[1, 2], 3], 4, [8, 9]], '[[[0,0],[0]],[[0,0,0]],[[0],[0]]]', '1,2,3,4,4,4 8,9'],
  ]) {
    const control = shuffled.create({}, { wrapped: { estimate: () => given } });
    const draws = Array.from({ length: 20 }, (_, seed) => control.estimate(episodes, new Random(seed)));
    t.same(new Set(draws.map((draw) => JSON.stringify(draw).replace(/\d/g, '0'))), new Set([shape]));
    t.same(new Set(draws.map(([a, b, c]) => `${[a, b].flat(2).sort()} ${c.flat().sort()}`)), new Set([values]));
    t.ok(new Set(draws.map(String)).size > 3);
  }
});
