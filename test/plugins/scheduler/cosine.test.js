import range from 'lodash/range.js';
import t from 'tap';
import cosine from '#plugins/scheduler/cosine.js';

t.test('cosine rises in a line, then follows half a wave down towards its floor', async (t) => {
  const factors = (options, steps) => range(steps).map((step) => Number(cosine.create(options).factor(step, steps).toFixed(6)));
  // cos 60° = 1/2
  t.same(factors({ warmup_steps: 0, min_factor: 0 }, 3), [1, 0.75, 0.25]);
  t.same(factors({ warmup_steps: 2, min_factor: 0.2 }, 5), [0.5, 1, 1, 0.8, 0.4]);
  t.same(factors({ warmup_steps: 4, min_factor: 0 }, 2), [0.25, 0.5]);
});
