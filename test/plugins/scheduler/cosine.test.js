import range from 'lodash/range.js';
import t from 'tap';
import constant from '#plugins/scheduler/constant.js';
import cosine from '#plugins/scheduler/cosine.js';

t.test('cosine rises in a line, then follows half a wave down towards its floor', async (t) => {
  const factors = (options, steps) => range(steps).map((step) => Number(cosine.create(options).factor(step, steps).toFixed(6)));
  // cos 60° = 1/2
  t.same(factors({ warmup_steps: 0, min_factor: 0 }, 3), [1, 0.75, 0.25]);
  t.same(factors({ warmup_steps: 2, min_factor: 0.2 }, 5), [0.5, 1, 1, 0.8, 0.4]);
  t.same(factors({ warmup_steps: 4, min_factor: 0 }, 2), [0.25, 0.5]);
});

t.test("with warmup_start, it is torch's LinearLR and then CosineAnnealingLR", async (t) => {
  const { factor } = cosine.create({ warmup_steps: 3, warmup_start: 0.01, min_factor: 0, decay_steps: null });
  t.same([0, 1, 2, 3, 39].map((step) => Number((2e-5 * factor(step, 40)).toPrecision(5))), [2e-7, 6.8e-6, 1.34e-5, 2e-5, 3.6025e-8]);
});

t.test('decay_steps ends the wave early or late', async (t) => {
  const factors = (decay_steps) => range(4).map((step) => cosine.create({ warmup_steps: 0, min_factor: 0, decay_steps }).factor(step, 4));
  t.same(factors(2).map((value) => Number(value.toFixed(6))), [1, 0.5, 0, 0]);
  t.equal(Number(factors(6)[3].toFixed(6)), 0.5);
});

t.test('constant warms up too', async (t) => {
  const factors = (options) => range(4).map((step) => constant.create(options).factor(step, 4));
  t.same(factors({ warmup_steps: 0, warmup_start: null }), [1, 1, 1, 1]);
  t.same(factors({ warmup_steps: 2, warmup_start: null }), [0.5, 1, 1, 1]);
  t.same(factors({ warmup_steps: 2, warmup_start: 0 }), [0, 0.5, 1, 1]);
});
