import countBy from 'lodash/countBy.js';
import t from 'tap';
import { conflicts } from '#core/plugin/graph.js';
import { corrupted, created, flatImage } from '../../support/corruption.js';

const ASKS = {
  multi_apps: { type: 'second_app' },
  accidental_touch: { type: 'stray_touch' },
  app_minimization: { type: 'minimize' },
  initialization_error: { type: 'skip_setup', steps: 2 },
  network_error: { type: 'disconnect' },
  verification: { type: 'lock' },
  wallpaper: { type: 'wallpaper', image: { width: 4, height: 2 } },
};

/** Plays four turns, of which the third action ends the episode. Gives what was asked, and the turns that saw its result. */
async function play(name, options, seed) {
  const calm = { instruction: 'calm', screenshot: flatImage(4, 2) };
  const asked = [];
  const disturb = async (disturbance) => asked.push(disturbance) && { ...calm, instruction: 'disturbed' };
  const session = await corrupted({ first: calm, step: async (over) => ({ observation: calm, over }), disturb }, name, options, seed);
  const seen = [session.first];
  for (const over of [false, false, true]) seen.push((await session.step(over)).observation);
  return { asked, turns: seen.flatMap(({ instruction }, index) => (instruction === 'disturbed' ? index + 1 : [])) };
}

t.test('each asks once for its disturbance, and is refused by an env without it', async (t) => {
  for (const [name, disturbance] of Object.entries(ASKS)) {
    const { asked } = await play(name, {}, 1);
    t.has(asked, { length: 1, 0: disturbance }, name);
    const config = { env: { plugin: 'toy' }, corruption: { [name]: {} } };
    const layers = [created('corruption', name)];
    const refusals = (disturbances) => [...conflicts(config, { env: { observes: ['screenshot'], disturbances }, corruption: layers })];
    t.same(refusals([disturbance.type]), []);
    t.match(refusals(undefined), [{ exitCode: 2, message: `corruption ${name} needs the disturbance ${disturbance.type}, but env toy` }]);
  }
});

t.test('when it happens', async (t) => {
  const runs = await Promise.all(Array.from({ length: 500 }, (_, seed) => play('app_minimization', {}, seed)));
  const counts = countBy(runs, ({ turns }) => turns.join());
  t.same(Object.keys(counts).sort(), ['', '1', '2']);
  for (const [turn, mean] of [['', 100], [1, 200], [2, 200]]) t.ok(Math.abs(counts[turn] - mean) < 30, `${turn}: ${counts[turn]}`);
  t.same((await play('accidental_touch', { probability: 1, turns: [3] })).turns, [3]);
  t.same((await play('accidental_touch', { probability: 1, turns: [4] })).asked, [], 'not once the episode is over');
});

t.test('a layer that hides disturb() is an error, not a clean episode', async (t) => {
  await t.rejects(corrupted({ first: {} }, 'multi_apps'), { exitCode: 2, message: /second_app cannot reach the env/ });
});
