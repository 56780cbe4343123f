import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { retain } from '#core/run/checkpoints/retention.js';

const SETTINGS = { keep_top_k: null, metric_name: 'val:success_rate', higher_is_better: true };

/** `rewards` are those of steps 1, 2, …, each saved for recovery but for those in `regular`. */
function keptOf(t, rewards, { regular = [], periodic = [] } = {}) {
  const dir = t.testdir(Object.fromEntries(rewards.map((_, index) => [`step-${index + 1}`, {}])));
  const checkpoints = rewards.map((reward, index) => {
    const record = { step: index + 1, metrics: { reward_mean: reward }, recovery: regular.includes(index + 1) ? undefined : true };
    return { dir: join(dir, `step-${index + 1}`), record };
  });
  const summary = { eval: { periodic } };
  retain(checkpoints, SETTINGS, summary);
  return [readdirSync(dir).join(), summary.best?.checkpoint];
}

t.test('a collapse does not cost the last good checkpoint', async (t) => t.same(keptOf(t, [0.5, 0.8, 0.1]), ['step-2,step-3', undefined]));
t.test('a regular save replaces them all', async (t) => t.same(keptOf(t, [0.5, 0.8, 0.1], { regular: [3] }), ['step-3', undefined]));

t.test('only validation with the latest protocol ranks, and what the first release kept stays', async (t) => {
  const periodic = [
    { step: 1, split: 'test', success_rate: 1 },
    { step: 2, split: 'validation', protocol: 'old', success_rate: 0.9 },
    { step: 3, split: 'validation', protocol: 'new', success_rate: 0.5 },
    { step: 4, split: 'test', protocol: 'other', success_rate: 1 },
  ];
  t.same(keptOf(t, [0, 0, 0, 0, 0], { periodic }), ['step-1,step-3,step-5', 'checkpoints/step-3']);
});
