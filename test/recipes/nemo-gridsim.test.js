import { join } from 'node:path';
import t from 'tap';
import { differencesFromPaper } from '#core/recipe/differences.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import cosine from '#plugins/scheduler/cosine.js';
import { describedAs } from '../support/bundled-model.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { summaryOf } from '../support/pocket-runs.js';

t.setTimeout(300_000);

t.test("the committed model's settings and tokenizer are those that GridSim's prompt gives", (t) => describedAs(t, 'gridsim-base'));

t.test('paper scale has the published values, and their learning rates', async (t) => {
  const { config } = (await loadRecipe('nemo-gridsim', ['scale=paper'], { plugins: builtins })).stages.at(-1);
  t.strictSame(differencesFromPaper(config), []);
  const rate = (step) => Number((config.optimizer.lr * cosine.create(config.scheduler).factor(step, 40)).toPrecision(5));
  t.same([0, 1, 2, 3, 39].map(rate), [2e-7, 6.8e-6, 1.34e-5, 2e-5, 3.6025e-8]);
});

t.test('smoke scale warm-starts, trains, validates and names its best checkpoint', async (t) => {
  t.setTimeout(300_000);
  const dir = join(t.testdir(), 'run');
  const summary = await summaryOf(dir, 'run', 'nemo-gridsim', 'scale=smoke', 'backend.threads=1');
  const steps = readJsonLines(dir, 'metrics.jsonl');
  t.same(steps.map(({ stage, grad_norm }) => grad_norm > 0 && stage), ['warm_start', 'warm_start', 'grpo', 'grpo']);
  t.hasStrict(summary, { best: { metric: 'val:mean_reward' }, eval: { periodic: [{ step: 3 }], gain: { pairs: 16 } } });
  t.ok(summary.eval.before.mean_reward > 0.2, 'the committed base beats an idle day');
});
