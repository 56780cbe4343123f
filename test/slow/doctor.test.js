import t from 'tap';
import { recipe } from '../support/pocket-runs.js';

t.setTimeout(300_000);

for (const [name, stages] of Object.entries({
  'dr-zero': ['base', ...[1, 2, 3].flatMap((round) => [`proposer_${round}`, `solver_${round}`])],
  'openadapt-grpo': ['sft', 'grpo'],
  'nemo-gridsim': ['warm_start', 'grpo'],
})) {
  t.test(`the doctor makes a dry run of every stage of ${name}`, async (t) => {
    t.setTimeout(300_000);
    const { stdout } = await recipe('doctor', name, 'scale=smoke', 'backend.threads=1');
    t.same([...stdout.matchAll(/^stage (\w+)$/gm)].map(([, stage]) => stage), stages);
    t.match(stdout, /\nestimated time: .*\nfit to run/);
  });
}
