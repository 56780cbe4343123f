import { join } from 'node:path';
import t from 'tap';
import { run } from 'recipe-rl';
import { readJsonLines } from '../support/counter-recipe.js';

t.test('scale=smoke warms up, then takes two GRPO steps that have a gradient', async (t) => {
  process.env.HF_HUB_OFFLINE = '1';
  const dir = join(t.testdir(), 'run');
  await run('miniwob-grpo', ['scale=smoke', `run.dir=${JSON.stringify(dir)}`]);
  const steps = readJsonLines(dir, 'metrics.jsonl');
  t.same(steps.map(({ stage }) => stage), ['warm_start', 'grpo', 'grpo']);
  for (const step of steps) {
    t.ok(step.grad_norm > 0);
    t.ok(step.zero_advantage_fraction < 1, 'from rewards, not only from entropy');
    t.ok(step.unparseable_fraction + step.truncated_fraction < 0.2);
    t.equal(step.masked_episodes, 0);
  }
});
