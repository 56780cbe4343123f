import countBy from 'lodash/countBy.js';
import t from 'tap';
import { EpisodeSource } from '#core/train/episode-source.js';
import { evaluate } from '#core/train/evaluation.js';
import { counterEnv, fakeTrainer, taskOf } from '../../support/fake-trainer.js';

const marking = (mark) => ({ wrap: async (session) => ({ ...session, first: { ...session.first, text: session.first.text + mark } }) });

function trainerWith(choice, slots = {}) {
  const grpo = { num_prompts_per_step: 1, num_generations_per_prompt: 8 };
  const config = { grpo, corruption: { x: {}, y: {}, z: {} }, data: { corruption: choice } };
  return fakeTrainer({ config, corruption: [...'xyz'].map(marking), ...slots });
}

/** What each episode saw, which must be what it says that it was played under. */
function marksOf(t, episodes) {
  const seen = episodes.map(({ turns }) => turns[0].observation.text.replace(/^[\d/]+/, ''));
  t.same(episodes.map(({ corruptions }) => corruptions.join('')), seen);
  return seen;
}

async function steps(t, trainer, count) {
  const source = new EpisodeSource(trainer, [taskOf('a')]);
  const episodes = [];
  for (let step = 0; step < count; step++) episodes.push(...(await source.take(step)).episodes);
  return marksOf(t, episodes);
}

t.test('draw: all', async (t) => {
  t.same(new Set(await steps(t, trainerWith({}), 1)), new Set(['xyz']));
  t.same(new Set(await steps(t, trainerWith({ train: ['z', 'x'], clean_share: 0.5 }), 4)), new Set(['xz', '']));
});

t.test('draw: rollout', async (t) => {
  const choice = { draw: 'rollout', train: ['x', 'z'], clean_share: 0.2 };
  const marks = await steps(t, trainerWith(choice), 50);
  const counts = countBy(marks);
  t.same(Object.keys(counts).sort(), ['', 'x', 'z']);
  for (const [mark, mean] of [['', 80], ['x', 160], ['z', 160]]) t.ok(Math.abs(counts[mark] - mean) < 30, `${mark}: ${counts[mark]}`);
  t.notSame(marks.slice(0, 8), marks.slice(8, 16));
  t.same(await steps(t, trainerWith(choice), 2), marks.slice(0, 16), 'seeded');
});

t.test('draw: environment keeps one for each session', async (t) => {
  const marks = await steps(t, trainerWith({ draw: 'environment' }, { env: { ...counterEnv(), maxParallel: 4 } }), 3);
  t.same(marks, Array(6).fill(marks.slice(0, 4)).flat());
  t.ok(new Set(marks).size > 1);
});

t.test('evaluation has its own set', async (t) => {
  const played = async (choice) => marksOf(t, await evaluate(trainerWith(choice), [taskOf('a'), taskOf('b')]));
  t.same(await played({}), ['xyz', 'xyz']);
  t.same(await played({ draw: 'rollout', train: ['x'], clean_share: 1 }), ['', 'x', 'y', 'z', '', 'x', 'y', 'z']);
  t.same(await played({ test: ['z', 'clean'] }), ['z', '', 'z', '']);
});

t.test("an evaluation's ids tell its conditions apart", async (t) => {
  const episodes = await evaluate(trainerWith({ test: ['z', 'clean'] }), [taskOf('a')], 4);
  t.same(episodes.map(({ id }) => id), ['train/eval-step-4/group-0/rollout-0/z', 'train/eval-step-4/group-0/rollout-0']);
});
