import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { loadRecipe } from '#core/recipe/load.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { branchRun, resumeRun } from '#core/run/resume.js';
import { builtins } from '#plugins/index.js';
import { counterPlugins, readJson, transcript, untimedMetrics, writeCounterRecipe } from '../../support/counter-recipe.js';

const root = t.testdir();
const at = (...path) => join(root, ...path);
const into = (name) => `run.dir='${at(name)}'`;
const checkpoints = (name) => readdirSync(at(name, 'checkpoints'));

/** Called after each step of stage rl with its number, and when a checkpoint is being written. */
let hooks = {};
const spy = definePlugin({
  slot: 'guard',
  name: 'spy',
  schema: {},
  create: () => ({ watch: ({ history }) => void hooks.step?.(history.length), save: async () => hooks.save?.() }),
});
const plugins = [...counterPlugins(), spy];
const loader =
  (own = plugins) =>
  (ref, overrides) =>
    loadRecipe(ref, overrides, { plugins: [...builtins, ...own] });
t.beforeEach(() => (hooks = {}));

writeFileSync(at('mine.js'), '');
const file = writeCounterRecipe(root, {
  guard: [{ spy: { file: at('mine.js') } }],
  stages: {
    warm: { objective: 'sft', grpo: { max_num_steps: 30, val_at_start: false, val_at_end: false } },
    rl: {
      grpo: { max_num_steps: 6, num_prompts_per_step: 3, num_generations_per_prompt: 3 },
      checkpointing: { save_period: 2 },
      lora: { plugin: 'standard', rank: 2 },
      kl: 'k3',
      batch: ['replay'],
      scheduler: 'cosine',
    },
  },
});

function outcomeOf(name) {
  const { eval: evaluations, optimizer_updates: updates, status } = readJson(at(name, 'summary.json'));
  const { files } = readJson(at(name, 'checkpoints/step-36/checkpoint.json'));
  // It names its base by a path in the run folder.
  delete files['adapter_config.json'];
  return { metrics: untimedMetrics(at(name)), evaluations, updates, status, files };
}

await run(file, [into('whole')], { plugins });
const unbroken = outcomeOf('whole');

const controller = new AbortController();
hooks = { step: (step) => step === 3 && controller.abort(new Error('enough')) };
await t.rejects(run(file, [into('stopped')], { plugins, signal: controller.signal }), /enough/);

function copyOfStopped(name) {
  cpSync(at('stopped'), at(name), { recursive: true });
  return at(name);
}

t.test('a run that was told to stop has saved its last step, and after a move ends as an unbroken one does', async (t) => {
  t.same(checkpoints('stopped'), ['step-30', 'step-32', 'step-33']);
  t.ok(
    unbroken.metrics.slice(33).some((line) => line.grad_norm > 0),
    'there is something to get wrong',
  );
  t.ok(
    Object.keys(unbroken.files).some((name) => name.startsWith('plugins/batch.replay/')),
    'the replay buffer is among the files',
  );
  renameSync(copyOfStopped('before the move'), at('moved'));
  await resumeRun(at('moved'), [], loader());
  t.strictSame(outcomeOf('moved'), unbroken);
  t.same(checkpoints('moved'), checkpoints('whole'));

  const progress = transcript();
  await resumeRun(at('moved'), [], loader(), { progress });
  t.match(progress.text, /has finished; to train it further, add stages.rl.grpo.max_num_steps/);
});

t.test('a damaged checkpoint is named and set aside, and its step is not recorded twice', async (t) => {
  truncateSync(join(copyOfStopped('damaged'), 'checkpoints/step-33/optimizer.safetensors'), 100);
  writeFileSync(at('damaged/metrics.jsonl'), '{"step":34,"sta', { flag: 'a' });
  await t.rejects(evaluateRecipe(at('damaged'), [], loader()), {
    exitCode: 2,
    message: /step-33 is damaged: optimizer.safetensors has 100 b/,
  });
  const { summary } = await resumeRun(at('damaged'), [], loader());
  t.match(summary.warnings.join(), /checkpoints\/step-33 is damaged/);
  t.strictSame(outcomeOf('damaged'), unbroken);
  t.ok(existsSync(at('damaged/checkpoints/damaged-step-33')));

  copyOfStopped('ruin');
  for (const name of checkpoints('ruin')) rmSync(at('ruin/checkpoints', name, 'checkpoint.json'));
  await t.rejects(resumeRun(at('ruin'), [], loader()), { exitCode: 2, message: /no intact checkpoint is left/ });
  t.equal(untimedMetrics(at('ruin')).length, 33, 'and then nothing is removed');
});

t.test('a full disk is named, and harms no earlier checkpoint', async (t) => {
  hooks.save = () => Promise.reject(new Error('ENOSPC: no space left on device, write'));
  await t.rejects(resumeRun(copyOfStopped('full'), [], loader()), { exitCode: 1, message: /the disk is full.*unharmed/ });
  t.same(checkpoints('full'), checkpoints('stopped'));
  hooks = {};
  await resumeRun(at('full'), [], loader());
  t.strictSame(outcomeOf('full'), unbroken);
});

t.test('resuming names what has changed, and refuses what contradicts the weights', async (t) => {
  const dir = copyOfStopped('changed');
  await t.rejects(resumeRun(dir, ['stages.rl.lora.rank=4'], loader()), { exitCode: 2, message: /lora.rank cannot change/ });
  await t.rejects(resumeRun(dir, ['stages.rl.grpo.max_num_steps=2'], loader()), { exitCode: 2, message: /has taken 3 steps already/ });
  const task = { id: 'new', template: 'count', maxSteps: 4, data: { target: 1 } };
  const [env, agent] = counterPlugins({ tasks: async () => ({ train: [task], test: [{ ...task, id: 'held' }] }) });
  const edited = { ...agent, create: () => ({ ...agent.create(), messages: ({ text }) => [{ role: 'user', content: `now ${text}` }] }) };
  const progress = transcript();
  writeFileSync(at('mine.js'), '// edited');
  await resumeRun(dir, ['stages.rl.grpo.max_num_steps=4'], loader([env, edited, spy]), { progress });
  t.match(progress.text, /stages.rl.grpo.max_num_steps +4 +6/);
  t.match(progress.text, /the training tasks have changed \(1 now, 8 then\)[^]*the code of the plugin agent\/words has changed/);
  t.match(progress.text, /guard.spy.file has changed/);
  t.match(progress.text, /the prompt is not the one that .*step-33 was trained with/);
});

t.test('a branch goes on in a new folder, and leaves the first as it was', async (t) => {
  await branchRun(at('whole/checkpoints/step-32'), [into('branch')], loader());
  t.strictSame([outcomeOf('branch'), outcomeOf('whole')], [unbroken, unbroken]);
  t.match(readFileSync(at('branch/recipe.lock.yaml'), 'utf8'), /branched_from: .*step-32/);
  await t.rejects(branchRun(at('whole/checkpoints/step-31'), [], loader()), /no checkpoint .*\n {2}that run has step-30, step-32/);
  await t.rejects(branchRun(at('whole/checkpoints/step-32'), [into('branch')], loader()), /holds another run/);
});

t.test('a folder that is being written cannot be resumed', async (t) => {
  let rival;
  hooks.step = () => (rival ??= resumeRun(at('busy'), [], loader()).catch((error) => error));
  await resumeRun(copyOfStopped('busy'), [], loader());
  t.match(await rival, { exitCode: 2, message: /is in use by process/ });
  t.strictSame(outcomeOf('busy'), unbroken);
});

t.test('a wall-time limit saves and stops', async (t) => {
  const endless = [
    'stages.rl.grpo.max_num_steps=100001',
    'checkpointing.save_period=0',
    'checkpointing.checkpoint_must_save_by="00:00:00:02"',
  ];
  await t.rejects(resumeRun(copyOfStopped('timed'), endless, loader()), { exitCode: 124, message: /time limit/ });
  const { status, steps, stages } = readJson(at('timed/summary.json'));
  t.same([status, stages[1].checkpoint], ['interrupted', `checkpoints/step-${steps}`]);
});

t.test('only the best checkpoints and the last are kept, and episodes/ keeps to its size', async (t) => {
  const ranking = ['checkpointing.save_period=1', 'checkpointing.keep_top_k=2', 'checkpointing.metric_name=train:lr'];
  const { summary } = await resumeRun(copyOfStopped('ranked'), [...ranking, 'run.keep_episodes_mb=0.02'], loader());
  t.same([checkpoints('ranked'), summary.best.checkpoint], [['step-30', 'step-32', 'step-34', 'step-36'], 'checkpoints/step-32']);
  const episodes = readdirSync(at('ranked/episodes'));
  t.same([episodes.includes('step-1.jsonl'), episodes.includes('eval-rl-before.jsonl')], [false, true]);
  t.match(summary.warnings.join(), /has reached run.keep_episodes_mb/);
});

t.test('eval takes a checkpoint, and gives figures by a field', async (t) => {
  const { summary } = await evaluateRecipe(at('whole/checkpoints/step-32'), [], loader(), { by: ['target'] });
  t.same(
    Object.entries(summary.eval.after.by_tag.target).map(([value, rate]) => [value, rate.episodes]),
    [
      ['1', 12],
      ['2', 12],
    ],
  );
  await t.rejects(evaluateRecipe(at('whole'), [], loader(), { by: ['targit'] }), { exitCode: 2, message: /did you mean target/ });
});
