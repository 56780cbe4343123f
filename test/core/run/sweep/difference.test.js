import t from 'tap';
import { groupsOf, sweepText } from '#core/run/sweep/results.js';
import { agree } from '../../../support/agree.js';

// Student's sleep data, in hundredths. R's t.test(paired = TRUE) gives a mean difference of 1.58, from 0.7001142 to 2.4598858.
const FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2];
const SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];

const pointsOf = (name, values, more) =>
  values.map((value, seed) => ({
    overrides: [`ablation=${name}`, `seed=${seed}`],
    status: 'completed',
    figures: { after: 0.5 + value / 100, masked: 0, left_out: 0, protocol: 'usual', ...more },
  }));
const against = (points) => groupsOf([...pointsOf('control', FIRST), ...points])[1].difference;

t.test("a setting's difference from the first is paired by seed", async (t) => {
  const points = [...pointsOf('control', FIRST), ...pointsOf('none', SECOND).reverse()];
  const groups = groupsOf(points);
  const { mean, interval } = groups[1].difference.after;
  agree(t, [mean, ...interval], [0.0158, 0.007001142, 0.024598858], "Student's paired interval");
  const line = /\nagainst \S+=control, seed by seed: success after training, in points\n +ablation=none +10 seeds +(.*?) +clearly better/;
  t.equal(line.exec(sweepText({ recipe: 'mine', points, groups }, 'here'))[1], '+1.6 [+0.7, +2.5]');

  const masked = against(pointsOf('none', SECOND, { masked_spread: { gain: [0, 0.1], reward_gain: [0, 0] } }));
  agree(t, masked.after.interval, [0.007001142, 0.124598858], 'masked episodes might have succeeded');
});

t.test('there is none between what was not measured alike, or where a check stopped a seed', async (t) => {
  const [first, ...others] = pointsOf('none', SECOND);
  t.equal(against([{ overrides: first.overrides, status: 'pending' }, ...others]).seeds, 9);
  t.equal(against([{ overrides: first.overrides, status: 'stopped' }, ...others]), undefined);
  t.equal(against(pointsOf('none', SECOND, { protocol: 'another' })), undefined);
  t.equal(against(pointsOf('none', SECOND, { left_out: 3 })), undefined);
});
