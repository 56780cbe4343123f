// The scripted templates on the real simulator, under MobileGym's own judges.
import t from 'tap';
import { expert, play } from '../../scripts/chance.js';
import { needsCheckout as skip, simulator } from '../support/mobilegym.js';

t.setTimeout(0);
const OPTIONS = { tasks: null, instances: { train: 1, test: 2 }, spare_steps: 0, language: 'en', marks: true, pixel_ratio: 1 };

t.test("each expert succeeds in its template's steps, and fails with another last tap", { skip, timeout: 0 }, async (t) => {
  const { env } = simulator(OPTIONS);
  t.teardown(() => env.dispose());
  await env.start();
  const { test } = await env.tasks();
  t.equal(new Set(test.map(({ template }) => template)).size, 5);

  for (const task of test) {
    const { turns, success } = await play(env, task, expert);
    t.same([success, turns.length, turns.at(-1).action], [true, task.maxSteps, { type: 'done' }], task.id);
    t.notMatch(turns[0].observation.instruction, /\p{Script=Han}/u);

    const last = turns.length - 2;
    const other = turns[last].observation.elements.findLast(({ id }) => id !== turns[last].action.element).id;
    const wrong = await play(env, task, (_, __, turn) => (turn === last ? { type: 'click', element: other } : turns[turn].action));
    t.notOk(wrong.success, 'another tap');
  }
});
