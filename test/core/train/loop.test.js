import range from 'lodash/range.js';
import t from 'tap';
import { TaskOrder } from '#core/train/episode-source.js';
import { train } from '#core/train/loop.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf } from '../../support/fake-trainer.js';

const tasksOf = (prefix, count) => range(count).map((index) => taskOf(`${prefix}${index}`));
const SPLITS = { train: tasksOf('train', 6), test: tasksOf('test', 20) };
const ONE_STEP = { max_num_steps: 1, num_prompts_per_step: 1, num_generations_per_prompt: 4, val_at_start: false, val_at_end: false };
const transcript = (episodes) => episodes.map(({ task, turns }) => `${task.id}:${turns.map((turn) => turn.reply.text)}`);

async function run(options, splits = SPLITS) {
  const trainer = fakeTrainer(options);
  const log = { trainer, events: [], steps: [], evaluations: {} };
  await train(trainer, splits, {
    begin: () => log.events.push('plan'),
    evaluating() {},
    evaluated(point, episodes) {
      log.events.push(`eval ${point}`);
      log.evaluations[point] = episodes;
    },
    stepped(step, metrics, episodes, advantages) {
      log.events.push(`step ${step}`);
      log.steps.push({ metrics, episodes, advantages });
    },
    checkpoint: (step) => log.events.push(`save ${step}`),
  });
  return log;
}

t.test('the plan comes first; saves and evaluations follow their periods', async (t) => {
  const config = { grpo: { max_num_steps: 4, val_period: 2 }, checkpointing: { save_period: 3 } };
  const { events, steps, trainer } = await run({ config, scheduler: { factor: (step, steps) => 1 - step / steps } });
  t.same(events, ['plan', 'eval before', 'step 1', 'step 2', 'eval 2', 'step 3', 'save 3', 'step 4', 'save 4', 'eval after']);
  t.same(trainer.policy.calls.update.map((call) => call.lrFactor), [1, 0.75, 0.5, 0.25]);
  t.same(steps.map(({ metrics }) => metrics.lr), [0.5, 0.375, 0.25, 0.125]);
  t.same(trainer.warnings, []);
});

t.test('evaluations draw the same randomness, with their own settings; steps and seeds draw their own', async (t) => {
  const grpo = { max_num_steps: 2, num_prompts_per_step: 6 };
  const config = { grpo, data: { shuffle: false }, policy: { generation: { val_temperature: 0 } } };
  const { evaluations, steps, trainer } = await run({ config });
  t.same(transcript(evaluations.after), transcript(evaluations.before));
  t.same(evaluations.after.map((episode) => episode.task), SPLITS.test);
  t.same(new Set(trainer.policy.calls.generate.map((call) => call.settings.temperature)), new Set([0, 1]));
  t.notSame(transcript(steps[1].episodes), transcript(steps[0].episodes));
  t.same(transcript((await run({ config })).steps[1].episodes), transcript(steps[1].episodes));
  t.notSame(transcript((await run({ config: { ...config, seed: 1 } })).steps[1].episodes), transcript(steps[1].episodes));
});

t.test('each epoch holds every task once, in an order of its own', async (t) => {
  const drawn = (key) => range(5).flatMap((step) => new TaskOrder(range(10), 4, key).at(step));
  t.same(drawn(undefined), [...range(10), ...range(10)]);
  const [first, second] = [drawn([1]).slice(0, 10), drawn([1]).slice(10)];
  t.same([first.toSorted(), second.toSorted()], [range(10), range(10)]);
  t.notSame(first, second);
  t.notSame(drawn([2]), drawn([1]));
});

t.test("a reward that throws or is no number is masked, and left out of its group's baseline", async (t) => {
  const broken = { thrown: () => Promise.reject(new Error('judge down')), NaN: () => ({ value: NaN }), null: () => null };
  for (const [name, fail] of Object.entries(broken)) {
    const reward = { score: ({ rollout }) => (rollout === 0 ? fail() : { value: rollout, success: false, terms: {} }) };
    const { steps, trainer } = await run({ config: { grpo: ONE_STEP }, reward });
    const [{ metrics, episodes, advantages }] = steps;
    t.same(episodes.map((episode) => advantages.get(episode)?.toFixed(4)), [undefined, '-1.0000', '0.0000', '1.0000'], name);
    t.match(metrics, { reward_mean: 2, masked_episodes: 1 });
    t.match(trainer.warnings, [/1 of 4 episodes could not be scored\n.*the reward/]);
  }
});

t.test('a dead env stops the run, and is never scored', async (t) => {
  const policy = fakePolicy();
  const env = counterEnv({ hook: () => Promise.reject(new Error('page crashed')) });
  const stop = { exitCode: 3, message: /4 of 4 episodes could not be scored\n.*page crashed\n.*grpo.max_masked_fraction/ };
  await t.rejects(run({ config: { grpo: ONE_STEP }, env, policy }), stop);
  t.same(policy.calls.update, []);
});

t.test('a skipped update is logged, and a row of them stops the run', async (t) => {
  const config = { grpo: { ...ONE_STEP, max_num_steps: 6 } };
  const { steps, trainer } = await run({ config, policy: fakePolicy({ skips: (update) => update % 3 !== 2 }) });
  t.hasStrict(steps[1].metrics, { skipped_updates: 1, optimizer_updates: 0, grad_norm: null });
  t.hasStrict(steps[2].metrics, { skipped_updates: 0, optimizer_updates: 1, grad_norm: 2 });
  t.match(trainer.warnings[0], /skipped/);
  await t.rejects(run({ config, policy: fakePolicy({ skips: (update) => update > 1 }) }), { exitCode: 3, message: /3 updates in a row/ });
});

t.test('cut and unparseable replies are counted apart, and shown', async (t) => {
  const policy = () => fakePolicy({ say: () => 'I think that' });
  const cut = await run({ config: { grpo: ONE_STEP, policy: { generation: { max_new_tokens: 7 } } }, policy: policy() });
  t.match(cut.steps[0].metrics, { truncated_fraction: 1, unparseable_fraction: 0, zero_advantage_fraction: 1 });
  t.match(cut.trainer.warnings, [/"I think"\n {2}raise policy.generation.max_new_tokens from 7/]);
  const garbled = await run({ config: { grpo: ONE_STEP }, policy: policy() });
  t.match(garbled.steps[0].metrics, { truncated_fraction: 0, unparseable_fraction: 1 });
  t.match(garbled.trainer.warnings, [/cannot parse.*\n {2}"I think that"/]);
});

t.test('periods play the validation tasks, the last step too, and the test tasks are played only before and after', async (t) => {
  const splits = { ...SPLITS, validation: tasksOf('val', 2) };
  const { evaluations } = await run({ config: { grpo: { max_num_steps: 3, val_period: 2 } } }, splits);
  const played = Object.entries(evaluations).map(([point, episodes]) => [point, episodes[0].task.id, episodes.length]);
  t.same(played, [['2', 'val0', 2], ['3', 'val0', 2], ['before', 'test0', 20], ['after', 'test0', 20]]);
});

t.test('a stage in which no group ever has an advantage says so, however short it is', async (t) => {
  const warningsWith = async (value) => {
    const reward = { score: (episode) => ({ value: value(episode), success: false, terms: {} }) };
    return (await run({ config: { grpo: ONE_STEP }, reward })).trainer.warnings;
  };
  t.match((await warningsWith(() => 0.5)).join(), /^no group had an advantage in any step of stage train/);
  t.strictSame(await warningsWith(({ rollout }) => rollout), []);
});

t.test("each of a reward's terms is a metric", async (t) => {
  const reward = {
    score: ({ rollout }) => ({ value: rollout, success: false, terms: { length: rollout, ...(rollout === 3 && { rare: 5 }) } }),
  };
  const { steps } = await run({ config: { grpo: ONE_STEP }, reward });
  t.strictSame(steps[0].metrics.reward_terms, { length: 1.5, rare: 5 });
});

t.test("demonstrations are played ahead, in order, and never beside an evaluation's episodes", async (t) => {
  const env = counterEnv({ maxParallel: 2 });
  const policy = fakePolicy();
  const { accumulate } = policy;
  const openWhileTraining = [];
  policy.accumulate = async (...args) => {
    await new Promise(setImmediate);
    openWhileTraining.push(env.open);
    return accumulate(...args);
  };
  const objective = { learnsFrom: 'demonstrations', usesReference: false, learnsAtZeroAdvantage: true };
  const config = { grpo: { max_num_steps: 3, num_prompts_per_step: 2, val_period: 1 }, data: { shuffle: false } };
  const { steps } = await run({ config, env, policy, objective });
  t.same(steps.flatMap(({ episodes }) => transcript(episodes)), range(6).map((index) => `train${index}:tap,done`));
  t.same(openWhileTraining, [2, 2, 0]);
  t.equal(env.mostOpen, 2);
});

t.test('an abort ends the loop and closes the sessions', async (t) => {
  const controller = new AbortController();
  const env = counterEnv({ hook: (event) => event === 'step' && controller.abort(new Error('enough')) });
  await t.rejects(run({ env, signal: controller.signal }), { message: 'enough' });
  t.equal(env.open, 0);
});
