// The runs whose figures are in the README of distill.
import { join } from 'node:path';
import t from 'tap';
import { summaryOf } from '../support/pocket-runs.js';

const root = t.testdir();

for (const scale of ['laptop', 'workstation']) {
  t.test(`at ${scale} scale, the KL to the teacher on held-out tasks falls by at least a third`, async (t) => {
    const { eval: { before, after, gain }, wall_seconds: seconds } = await summaryOf(join(root, scale), 'run', 'distill', `scale=${scale}`);
    t.comment(`from ${before.teacher_kl} to ${after.teacher_kl}, a change of [${gain.teacher_kl_interval}], in ${seconds} s`);
    t.strictSame([after.split, after.left_out, after.trained_on], ['test', 0, 0]);
    t.ok(after.teacher_kl <= (2 / 3) * before.teacher_kl && gain.teacher_kl_interval[1] < 0);
  });
}
