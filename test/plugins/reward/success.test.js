import t from 'tap';
import success from '#plugins/reward/success.js';

t.test('only an episode that is done, with its goal reached and nothing else changed, scores', async (t) => {
  const cases = [
    ['done', true, [], 1],
    ['done', false, [], 0],
    ['done', true, ['deleted a note'], 0],
    ...['abort', 'step_limit', 'loop', 'truncated', 'unparseable'].map((ending) => [ending, true, [], 0]),
  ];
  for (const [ending, goal, sideEffects, value] of cases) {
    t.hasStrict(success.create().score({ ending }, { goal, progress: 0.5, sideEffects }), { value, success: value === 1 });
  }
});
