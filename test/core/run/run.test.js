import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { CheckError, run } from 'recipe-rl';
import t from 'tap';
import { parse } from 'yaml';
import { loadRecipe } from '#core/recipe/load.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { builtins } from '#plugins/index.js';
import { counterPlugins, readJson, readJsonLines, transcript, untimedMetrics, writeCounterRecipe } from '../../support/counter-recipe.js';

const root = t.testdir();
const plugins = counterPlugins();
const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...plugins] });
const into = (name) => `run.dir='${join(root, name)}'`;

const file = writeCounterRecipe(root, {
  paper: { sources: { 'optimizer.lr': { paper: 1e-6 }, 'grpo.num_generations_per_prompt': { paper: 8 } } },
  stages: {
    warm: { objective: 'sft', grpo: { max_num_steps: 40, val_at_start: false } },
    rl: { lora: { plugin: 'standard', rank: 2 }, kl: 'k3', policy: { train_global_batch_size: 16 } },
  },
});
const progress = transcript();
const { dir, summary } = await run(file, [into('first')], { plugins, progress });
const metrics = untimedMetrics(dir);

t.test('stages continue each other, and number their steps and checkpoints as one run', async (t) => {
  t.same(metrics.slice(39).map((line) => [line.step, line.stage, line.stage_step]), [[40, 'warm', 40], [41, 'rl', 1], [42, 'rl', 2]]);
  t.same(readdirSync(join(dir, 'checkpoints')), ['step-40', 'step-42']);
  const record = { format: 1, stage: 'rl', step: 42, stage_step: 2, base: { checkpoint: 'step-40' } };
  t.hasStrict(readJson(dir, 'checkpoints/step-42/checkpoint.json'), record);
  t.same(summary.stages.map((stage) => stage.learns_from), ['demonstrations', 'rollouts']);
  t.ok(summary.eval.before.success_rate > 0, 'the warm start has taught something');
  t.same(summary.eval.before, summary.stages[0].eval.after, 'and the next stage starts from it');
  t.hasStrict(readJson(dir, 'summary.json'), { format: 2, status: 'completed', steps: 42, eval: { after: { episodes: 24 } } });
  t.ok(metrics[41].grad_norm > 0 && metrics[41].kl > 0 && metrics[41].tokens_saved > 0);
  t.ok(metrics[41].logprob_gap < 1e-4, 'the trainer agrees with the sampler');
});

t.test('it opens with its differences from the paper, and gives the plan before any result', async (t) => {
  t.match(
    progress.text,
    /^counter: this run differs from the paper in 1 setting\n +here +paper\n +optimizer.lr +0.003 +0.000001\n.*memory: /,
  );
  t.match(progress.text, /batch plan: 2 steps of\n {2}16 episodes.*\n {2}16 to 64 samples.*\n {2}1 to 4 optimizer[^]*rl: evaluation/);
});

t.test('episodes are kept up to their bound, and every outcome is', async (t) => {
  const episodes = readJsonLines(dir, 'episodes/step-1.jsonl');
  t.match(episodes[0], { ending: 'done', reward: { value: 1, terms: { goal: 1 } }, turns: [{ reply: 'tap', action: { type: 'tap' } }] });
  t.match(episodes[0].turns[0].prompt, /user\n0\/[12].*\n.*assistant\n$/);
  t.equal(readJsonLines(dir, 'episodes/step-41.jsonl').length, 8);
  t.equal(readJsonLines(dir, 'episodes/eval-rl-after.outcomes.jsonl').length, 24);
});

t.test('the lock file gives the same run again, but never in the same folder', async (t) => {
  const lock = join(dir, 'recipe.lock.yaml');
  t.match(parse(readFileSync(lock, 'utf8')), { run: { dir: null }, lock: { stages: { rl: { tasks: { test: { count: 24 } } } } } });
  await t.rejects(run(lock, [into('first')], { plugins }), { exitCode: 2, message: /holds another run/ });
  const again = await run(lock, [into('again')], { plugins });
  t.strictSame([untimedMetrics(again.dir), again.summary.eval], [metrics, summary.eval]);
});

t.test("eval gives the run's own result, also after a move, and names each setting that differs", async (t) => {
  const moved = join(root, 'moved');
  renameSync(join(root, 'again'), moved);
  const same = await evaluateRecipe(moved, [], load);
  t.same(same.summary.eval.after, summary.eval.after);

  const progress = transcript();
  const other = await evaluateRecipe(moved, ['policy.generation.val_temperature=0'], load, { progress });
  t.match(progress.text, /differ from the run's\n.*\n +policy.generation.val_temperature +0 +null\n.*memory: /);
  t.same(readdirSync(join(moved, 'evals')).map((name) => join(moved, 'evals', name)), [same.dir, other.dir]);
  await t.rejects(evaluateRecipe(moved, ['policy.model_name=other'], load), { exitCode: 2, message: /policy.model_name cannot change/ });
});

t.test("eval applies validate's rules, except those of training", async (t) => {
  const tooLong = ['grpo.val_at_start=false', 'grpo.val_at_end=false', 'policy.generation.val_max_new_tokens=99999', into('never')];
  for (const ref of [file, dir]) {
    await t.rejects(evaluateRecipe(ref, tooLong, load), { exitCode: 2, message: /val_max_new_tokens is 99999, but the context/ });
  }
  const alone = await evaluateRecipe(file, ['grpo.num_generations_per_prompt=1', 'lora=none', into('alone')], load);
  t.equal(alone.summary.status, 'completed');
});

t.test('a secret that differs from the run or the paper is neither printed nor recorded', async (t) => {
  process.env.RUN_TOKEN = 'hunter2';
  const progress = transcript();
  const overrides = ['vars.login=${oc.env:RUN_TOKEN}', 'paper.sources={vars.login:{paper:none}}'];
  const trained = await run(file, [...overrides, 'grpo.max_num_steps=0', 'lora=none', into('secret-run')], { plugins, progress });
  const evaluated = await evaluateRecipe(dir, [...overrides, into('secret-eval')], load, { progress });
  t.match(progress.text, /from the paper[^]*oc.env:RUN_TOKEN[^]*from the run's[^]*oc.env:RUN_TOKEN/);
  t.notMatch(progress.text + JSON.stringify([trained.summary, evaluated.summary]), 'hunter2');
});

t.test('a mistake in the last stage is found before the first starts, and leaves no folder', async (t) => {
  const plugins = counterPlugins({ start: async () => t.fail('started') });
  const unfit = /stage rl continues the adapter of stage warm, but has other lora settings/;
  await t.rejects(run(file, [into('never'), 'stages.warm.lora=standard'], { plugins }), { exitCode: 2, message: unfit });
  await t.rejects(run(file, [into('never'), 'stages.rl.from=bundled:absent'], { plugins }), { exitCode: 2, message: /bundled:absent/ });
  t.notOk(existsSync(join(root, 'never')));
});

t.test('however a run ends, its plugins are disposed and its summary says so', async (t) => {
  const controller = new AbortController();
  const endings = {
    stopped: () => Promise.reject(new CheckError('stopped')),
    interrupted: () => new Promise(() => controller.abort(new Error('interrupted'))),
  };
  for (const [status, hook] of Object.entries(endings)) {
    const life = [];
    const plugins = counterPlugins({ hook, start: async () => life.push('start'), dispose: async () => life.push('dispose') });
    await t.rejects(run(file, [into(status)], { plugins, signal: controller.signal }), { message: status });
    t.same(life.slice(-2), ['start', 'dispose']);
    t.hasStrict(readJson(root, status, 'summary.json'), { status, error: status, steps: 0 });
  }
});
