import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { differencesFromPaper } from '#core/recipe/differences.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { recipe, summaryOf } from '../support/pocket-runs.js';

t.setTimeout(300_000);

async function differences(...overrides) {
  return differencesFromPaper((await loadRecipe('openadapt-grpo', overrides, { plugins: builtins })).config).map(({ key }) => key);
}

t.test('paper scale has the published values, and laptop scale keeps the method', async (t) => {
  t.same(await differences('scale=paper'), []);
  const method = /^(agent|data|reward|advantage|loss|clipping|kl|lora)\.|temperature|num_generations|global_batch|stuck/;
  t.same((await differences()).filter((key) => method.test(key)), []);
});

t.test('paper scale asks for its servers before it fetches the model', async (t) => {
  const dir = JSON.stringify(join(t.testdir(), 'run'));
  await t.rejects(recipe('run', 'openadapt-grpo', 'scale=paper', `run.dir=${dir}`), { code: 2, stderr: /set env\.url and/ });
});

t.test("the bundled model is what the script derives from pocket-base and the agent's text", async (t) => {
  const dir = t.testdir();
  execFileSync(process.execPath, [join(packageRoot, 'recipes/openadapt-grpo/derive-model.js'), dir]);
  const bundled = join(packageRoot, 'models/pocket-thought');
  t.same(readdirSync(bundled).filter((name) => !readFileSync(join(dir, name)).equals(readFileSync(join(bundled, name)))), []);
});

t.test('smoke scale learns the reply from demonstrations, and then trains an adapter', async (t) => {
  t.setTimeout(300_000);
  const dir = join(t.testdir(), 'run');
  const { steps, eval: result } = await summaryOf(dir, 'run', 'openadapt-grpo', 'scale=smoke', 'backend.threads=1');
  const metrics = readJsonLines(dir, 'metrics.jsonl');
  const [sft, grpo] = ['sft', 'grpo'].map((name) => metrics.filter(({ stage }) => stage === name));
  t.ok(sft.at(-1).loss < sft[0].loss / 4);
  t.equal(grpo.length, 2);
  t.ok(grpo.some((step) => step.grad_norm > 0));
  t.equal(result.after.masked, 0);
  t.ok(readdirSync(join(dir, `checkpoints/step-${steps}`)).includes('adapter_model.safetensors'));
  const [{ turns }] = readJsonLines(dir, 'episodes/eval-grpo-after.jsonl');
  t.ok(turns[0].prompt_tokens < 60, 'each fixed piece of the prompt is one token');
});
