// The laptop scales of nemo-gridsim and dr-zero, against shuffled advantages.
import { join } from 'node:path';
import t from 'tap';
import { summaryOf } from '../support/pocket-runs.js';

const root = t.testdir();

for (const name of ['nemo-gridsim', 'dr-zero']) {
  t.test(`${name} raises the held-out reward, and more than its control does`, async (t) => {
    const gainOf = async (...overrides) => {
      const dir = join(root, `${name}-${overrides.length}`);
      const { gain } = (await summaryOf(dir, 'run', name, 'seed=1', 'backend.threads=1', ...overrides)).eval;
      t.comment(`${name} ${overrides}: ${gain.mean_reward} [${gain.reward_interval}]`);
      return gain.reward_interval;
    };
    const [[least], [, control]] = [await gainOf(), await gainOf('advantage=shuffled')];
    t.ok(least > Math.max(0, control));
  });
}
