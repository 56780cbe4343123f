// Rollouts that go on while the trainer updates.
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import range from 'lodash/range.js';
import { run } from 'recipe-rl';
import t from 'tap';
import { loadRecipe } from '#core/recipe/load.js';
import { resumeRun } from '#core/run/resume.js';
import { train } from '#core/train/loop.js';
import { builtins } from '#plugins/index.js';
import local from '#plugins/sampler/local.js';
import { agree } from '../../support/agree.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../support/counter-recipe.js';
import { ADAMW } from '../../support/emitted.js';
import { evaluate } from '../../support/evaluate.js';
import { configOf, counterEnv, fakePolicy, fakeTrainer, taskOf } from '../../support/fake-trainer.js';
import { goldenCases, goldenPath, greedy, joined, openPolicy, requestsFor, takeGradient } from '../../support/golden.js';

const PASS = { temperature: 1, microBatchSize: 1 };

/** An update lasts until all that may be played ahead has been. A reply's version counts its weights' updates. */
async function stepsOf(async_grpo, more = {}) {
  const policy = fakePolicy({ say: (_, random) => random.pick(['tap', 'done']) });
  const { generate, update } = policy;
  policy.generate = async (...args) => (await generate(...args)).map((reply) => ({ ...reply, version: policy.calls.update.length }));
  let judged = 0;
  const hook = (event, { id }) => (judged += Number(event === 'verdict' && id.startsWith('train')));
  policy.update = async (settings) => {
    while (judged < 8 * Math.min(5, policy.calls.update.length + 1 + (async_grpo.max_trajectory_age_steps ?? 0))) await setTimeout(1);
    await setTimeout(20);
    return update(settings);
  };
  const grpo = { max_num_steps: 5, num_prompts_per_step: 2, num_generations_per_prompt: 4, val_at_start: false, async_grpo, ...more };
  const trainer = fakeTrainer({ config: { grpo }, policy, env: counterEnv({ maxParallel: 8, hook }) });
  const steps = [];
  const recorder = { begin() {}, evaluating() {}, evaluated() {}, checkpoint() {} };
  const splits = { train: range(7).map((at) => taskOf(`train${at}`)), test: range(8).map((at) => taskOf(`test${at}`)) };
  await train(trainer, splits, { ...recorder, stepped: (_, metrics, episodes) => steps.push({ metrics, episodes }) });
  return { steps, env: trainer.slots.env };
}

t.test('episodes are as old as the recipe allows and no older, and each step has the tasks of a synchronous run', async (t) => {
  const ids = ({ steps }) => steps.map(({ episodes }) => episodes.map(({ id, task }) => `${id} ${task.id}`));
  const agesOf = ({ episodes }, step) => [...new Set(episodes.flatMap(({ turns }) => turns.map(({ reply }) => step - reply.version)))];
  const [synchronous, ...others] = await Promise.all([
    stepsOf({}),
    ...[1, 3].map((age) => stepsOf({ enabled: true, max_trajectory_age_steps: age })),
  ]);
  t.same(synchronous.steps.flatMap(agesOf), [0, 0, 0, 0, 0]);
  t.notOk('episode_ages' in synchronous.steps[0].metrics);
  for (const [index, expected] of [[0, 1, 1, 1, 1], [0, 1, 2, 3, 3]].entries()) {
    const { steps } = others[index];
    t.same(steps.flatMap(agesOf), expected);
    t.same(steps.map(({ metrics }) => metrics.episode_ages), expected.map((age) => ({ [age]: 8 })));
    t.same(ids(others[index]), ids(synchronous));
    t.same(steps.map(({ metrics }) => metrics.logprob_gap !== null), [true, false, false, false, false], 'no guard sees staleness');
    t.ok(steps[1].metrics.stale_logprob_gap > 0);
  }
});

t.test('an evaluation has the env to itself', async (t) => {
  const { env } = await stepsOf({ enabled: true, max_trajectory_age_steps: 2 }, { val_period: 1 });
  t.same([env.mostOpen, env.open], [8, 0]);
});

t.test("a stale token's weight is the ratio of the probabilities, up to the cap", async (t) => {
  const samplerIf = (enabled) => local.create({ importance_cap: 2 }, { config: configOf({ grpo: { async_grpo: { enabled } } }) });
  const values = { oldLogprobs: [0.2, 0.3, 0.9].map(Math.log), samplerLogprobs: [0.4, 0.3, 0.3].map(Math.log) };
  agree(t, (await evaluate(values, (tokens) => ({ weight: samplerIf(true).correction(tokens) }))).weight, [0.5, 1, 2], 'weights');
  t.equal(samplerIf(false).correction, undefined);
});

t.test('sampling between micro-batches changes neither the replies nor the gradient, with a tower that trains', async (t) => {
  const [plain, shared] = await Promise.all([false, true].map((interleaves) => openPolicy(goldenPath('qwen3-vl'), { interleaves })));
  const { prompts, sequences } = await goldenCases('qwen3-vl', plain.chat);
  const sample = async (policy, events = []) => {
    const replies = [];
    for (const request of requestsFor(prompts.toReversed())) {
      replies.push(...(await policy.generate([{ ...request, continues: true, isOver: () => false }], greedy(3))));
      events.push('reply');
    }
    return joined(replies.map(({ logprobs }) => logprobs));
  };
  const expected = await sample(plain);
  await plain.accumulate(sequences, PASS);
  const events = [];
  const [, found] = await Promise.all([shared.accumulate(sequences, PASS).then(() => events.push('gradient')), sample(shared, events)]);
  t.equal(events[0], 'reply', 'sampling does not wait for the whole gradient');
  agree(t, found, expected, 'replies');
  const gradientOf = async (policy) => joined([...(await takeGradient(t, policy)).gradient.values()].map(({ data }) => data));
  t.strictSame(await gradientOf(shared), await gradientOf(plain));
});

t.test('a reply that is asked for during an update comes from the new weights alone', async (t) => {
  const policy = await openPolicy(goldenPath('qwen3'), { interleaves: true, optimizer: ADAMW });
  const { prompts, sequences } = await goldenCases('qwen3', policy.chat);
  const sample = async () => (await policy.generate([{ ...requestsFor(prompts)[0], continues: true, isOver: () => false }], greedy(3)))[0];
  const before = await sample();
  await policy.accumulate(sequences, PASS);
  const [, during] = await Promise.all([policy.update({ lrFactor: 1, maxGradNorm: 1 }), setTimeout(0).then(sample)]);
  t.notSame(during.logprobs, before.logprobs);
  agree(t, during.logprobs, (await policy.logprobs([{ prompt: prompts[0], reply: during.tokens }], 'current', PASS))[0], 'scores');
});

t.test('a resumed run loses no task and repeats none; an env that saves a state is refused', async (t) => {
  const root = t.testdir();
  const grpo = { max_num_steps: 4, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false, async_grpo: { enabled: true } };
  const file = writeCounterRecipe(root, { grpo, loss: { entropy_coef: 1 }, run: { keep_train_episodes: null } });
  const [controller, into] = [new AbortController(), (name) => `run.dir='${join(root, name)}'`];
  let resets = 0;
  const plugins = counterPlugins({ hook: (event) => event === 'reset' && ++resets === 13 && controller.abort(new Error('enough')) });
  await t.rejects(run(file, [into('stopped')], { plugins, signal: controller.signal }), /enough/);
  t.ok(readJsonLines(root, 'stopped', 'metrics.jsonl').length < 4);
  await resumeRun(join(root, 'stopped'), [], (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...plugins] }));
  await run(file, [into('whole'), 'grpo.async_grpo.enabled=false'], { plugins });
  const tasksIn = (name) => range(1, 5).map((step) => readJsonLines(root, name, 'episodes', `step-${step}.jsonl`).map(({ task }) => task));
  t.same(tasksIn('stopped'), tasksIn('whole'));
  t.same(readJsonLines(root, 'stopped', 'metrics.jsonl').map(({ step }) => step), [1, 2, 3, 4]);

  const saving = counterPlugins({ save: async () => {}, restore: async () => {} });
  await t.rejects(run(file, [into('saving')], { plugins: saving }), { exitCode: 2, message: /saves a state/ });
});

t.test("a step's further rounds are played before the next step's", async (t) => {
  const events = [];
  const grpo = { max_num_steps: 2, val_at_start: false, val_at_end: false, async_grpo: { enabled: true } };
  const batch = [{ revise: async (episodes, { more }) => [...episodes, ...(await more())] }];
  const trainer = fakeTrainer({ config: { grpo, batch: { twice: { plugin: 'twice' } } }, batch });
  trainer.play = async (assignments) => {
    events.push(assignments[0].id.split('/')[1]);
    const verdict = { goal: true, progress: 1, sideEffects: [] };
    const episodes = assignments.map((assignment) => ({ ...assignment, turns: [], ending: 'done', verdict }));
    return { episodes, retries: 0, samplingSeconds: 0, envSeconds: 0 };
  };
  await train(trainer, { train: range(20).map((at) => taskOf(`train${at}`)), test: [] }, { begin() {}, stepped() {}, checkpoint() {} });
  t.same(events, ['step-1', 'step-1', 'step-2', 'step-2']);
});
