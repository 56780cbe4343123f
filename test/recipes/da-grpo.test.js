import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { differencesFromPaper } from '#core/recipe/differences.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { recipe, summaryOf } from '../support/pocket-runs.js';

t.setTimeout(300_000);

const TRAINED = ['marks', 'multi_apps', 'pop_ups', 'resolution', 'subtitle'];
const OTHERS = ['accidental_touch', 'app_minimization', 'initialization_error', 'network_error', 'verification', 'wallpaper'];

async function differences(...overrides) {
  return differencesFromPaper((await loadRecipe('da-grpo', overrides, { plugins: builtins })).config).map(({ key }) => key);
}

t.test('paper scale has the published values, and laptop scale keeps the method', async (t) => {
  t.same(await differences('scale=paper'), []);
  t.same(await differences('scale=paper', 'data.corruption.clean_share=1'), ['data.corruption.clean_share']);
  const method = /^(data|corruption|reward|batch|advantage|loss|clipping|kl|lora)\.|temperature|num_generations|global_batch/;
  t.same((await differences()).filter((key) => method.test(key)), []);
});

t.test('smoke scale trains under five corruptions and is evaluated under all eleven', async (t) => {
  t.setTimeout(300_000);
  const dir = join(t.testdir(), 'run');
  const summary = await summaryOf(dir, 'run', 'da-grpo', 'scale=smoke', 'backend.threads=1', 'run.keep_train_episodes=null');
  const metrics = readJsonLines(dir, 'metrics.jsonl');
  t.equal(metrics.length, 2);
  t.ok(metrics.every((step) => step.grad_norm > 0 && step.masked_episodes === 0));

  const episodes = [1, 2].flatMap((step) => readJsonLines(dir, `episodes/step-${step}.jsonl`));
  t.same([...new Set(episodes.map(({ corruptions }) => corruptions.join()))].sort(), TRAINED);
  const { by_corruption: table, masked } = summary.eval.after;
  t.same(Object.keys(table).sort(), ['clean', ...TRAINED, ...OTHERS].sort());
  t.equal(masked, 0);
  t.ok(readdirSync(join(dir, 'checkpoints/step-2'), { recursive: true }).some((path) => /replay.episodes\.jsonl$/.test(path)));

  const { stdout } = await recipe('eval', dir, '--by', 'corruption', 'data.corruption.test=[clean,marks]', 'backend.threads=1');
  t.match(stdout, /\bclean, 2 episodes +[\d.]+%[^]*\bmarks, 2 episodes +[\d.]+%/);
});
