import { join } from 'node:path';
import t from 'tap';
import { run } from 'recipe-rl';
import { firstElement, startMiniwob, successRate } from '../support/miniwob.js';

t.setTimeout(2 * 3600_000);

t.test('GRPO alone adds 15 points on 400 unseen listings, and ends well above the first element', async (t) => {
  const { summary } = await run('miniwob-grpo', [`run.dir=${JSON.stringify(join(t.testdir(), 'run'))}`]);
  const { before, after } = summary.eval;
  const env = await startMiniwob(t);
  const baseline = await successRate(env, (await env.tasks()).test, firstElement);
  t.comment(`before ${before.success_rate}, after ${after.success_rate}, first element ${baseline}, in ${summary.wall_seconds} s`);

  t.equal(summary.stages.at(-1).name, 'grpo', 'so "before" follows the warm start');
  t.same([before.episodes, after.episodes], [400, 400]);
  t.ok(after.success_rate - before.success_rate >= 0.15);
  t.ok(after.interval[0] >= baseline + 0.15);
});
