import { join } from 'node:path';
import meanBy from 'lodash/meanBy.js';
import t from 'tap';
import { summaryOf } from '../support/pocket-runs.js';

const root = t.testdir();

async function overSeeds(t, name, ...overrides) {
  const runs = [];
  for (const seed of [1, 2, 3]) {
    const summary = await summaryOf(join(root, `${name}-${seed}`), 'run', 'mobilegym-sim2real', `seed=${seed}`, ...overrides);
    const { before, after } = summary.eval;
    const unseen = [before, after].map((figures) => figures.by_tag.seen_by.none.success_rate).join(' to ');
    t.comment(`seed ${seed}: ${before.success_rate} to ${after.success_rate} (unseen templates ${unseen}) in ${summary.wall_seconds} s`);
    t.ok(before.episodes >= 200 && after.episodes === before.episodes);
    runs.push(summary.eval);
  }
  return { runs, gain: meanBy(runs, ({ before, after }) => after.success_rate - before.success_rate) };
}

t.test('GRPO adds 10 points, and needs the screen', async (t) => {
  const { runs, gain } = await overSeeds(t, 'grpo');
  t.ok(gain >= 0.1, `mean gain ${gain}`);
  for (const [index, { after }] of runs.entries()) {
    const blank = await summaryOf(join(root, `blank-${index + 1}`), 'eval', join(root, `grpo-${index + 1}`), 'corruption=[blank]');
    t.ok(blank.eval.after.success_rate <= after.success_rate / 2, `blank screenshots: ${blank.eval.after.success_rate}`);
  }
});

t.test('shuffled advantages do not', async (t) => {
  const { gain } = await overSeeds(t, 'shuffled', 'advantage=shuffled');
  t.ok(gain < 0.05, `mean gain ${gain}`);
});
