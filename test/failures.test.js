// Each way in which published runs were lost, planted in a real run. docs/guides/troubleshooting.md has the same symptoms.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { imageFromRgb } from '#core/model/images/image.js';
import { loadRecipe } from '#core/recipe/load.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { summaryText } from '#core/run/result-text.js';
import { resumeRun } from '#core/run/resume.js';
import { generationSettings } from '#core/train/generation.js';
import { PromptBuilder } from '#core/train/prompts.js';
import { play } from '#core/train/rollouts.js';
import { builtins } from '#plugins/index.js';
import { counterPlugins, readJson, readJsonLines, transcript, untimedMetrics, writeCounterRecipe } from './support/counter-recipe.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf } from './support/fake-trainer.js';
import { needsFontconfig, withoutChineseFonts } from './support/fonts.js';
import { startRecipe } from './support/killed-run.js';

const root = t.testdir();
const [env, agent] = counterPlugins();
const pluginOf = (slot, create, more) => definePlugin({ slot, name: 'planted', schema: {}, create, ...more });
const quiet = { val_at_start: false, val_at_end: false };
const loader = (plugins) => (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, env, agent, ...plugins] });

const teaching = writeCounterRecipe(root, { objective: 'sft', grpo: { max_num_steps: 40, ...quiet } });
await run(teaching, [`run.dir='${root}/taught'`], { plugins: [env, agent] });
const policy = { model_name: join(root, 'taught/checkpoints/step-40'), from_scratch: false };
const file = writeCounterRecipe(root, { policy, grpo: quiet, optimizer: { lr: 1e-4 } }, { guarded: true });

let runs = 0;
/** Trains the taught model, with the standing guards. Gives what it printed and left, and what it threw. */
async function attempt(overrides, plugins = [], options = {}) {
  const [dir, progress] = [join(root, `run-${runs++}`), transcript()];
  const all = { plugins: [env, agent, ...plugins], progress, ...options };
  const error = await run(file, [...overrides, `run.dir='${dir}'`], all).then(
    () => undefined,
    (thrown) => thrown,
  );
  return { dir, error, printed: progress.text, summary: () => readJson(dir, 'summary.json'), metrics: () => untimedMetrics(dir) };
}

function stopsWithCheckpoint(t, { dir, error, summary }, message) {
  t.match(error, { exitCode: 3, message });
  t.same([summary().status, readdirSync(join(dir, 'checkpoints')).includes(`step-${summary().steps}`)], ['stopped', true]);
}

t.test('1: replies that are cut are no failures, and stop the run', async (t) => {
  const cut = await attempt(['policy.generation.max_new_tokens=1', 'grpo.num_prompts_per_step=4']);
  stopsWithCheckpoint(t, cut, /32 of 32 .* cut.*\n {2}".+"\n {2}raise policy.generation.max_new_tokens from 1\n.*add '~guard.truncation'/);
  t.hasStrict(cut.metrics()[0], { truncated_fraction: 1, endings: { truncated: 32 } });
  const unguarded = await attempt(['policy.generation.max_new_tokens=1', 'grpo.num_prompts_per_step=4', '~guard.truncation']);
  t.equal(unguarded.summary().status, 'completed', 'unless that guard is switched off');
});

t.test('2: a browser without Chinese fonts stops a run before its first episode', { skip: needsFontconfig }, async (t) => {
  const options = { cwd: root, env: withoutChineseFonts(root) };
  const { ended } = startRecipe(['run', 'mobilegym-sim2real', 'scale=smoke'], options);
  t.match(await ended, { code: 3, stderr: /the browser has no font for[^]*install a font that has them: .*(cjk|CJK)/ });
});

t.test('3: another prompt than the checkpoint was trained with is reported, with the replies that fail', async (t) => {
  const messages = ({ text }) => [{ role: 'user', content: `Think, then act. ${text}` }];
  const { printed } = await attempt(
    ['agent=planted'],
    [pluginOf('agent', () => ({ ...agent.create(), messages, parse: () => undefined }))],
  );
  t.match(printed, /the prompt is not the one that .*step-40 was trained with.*\n {2}then: .*<text 1>.*\n {2}now: .*Think, then act/);
  t.match(printed, /episodes ended in a reply that the agent cannot parse, such as\n {2}".+"/);
});

const WHOLE = 'policy.train_micro_batch_size=64';
const healthy = await attempt(['grpo.val_at_start=true', 'grpo.val_at_end=true', 'grpo.max_num_steps=4', 'scheduler=cosine', WHOLE]);

t.test('4: the protocol is printed before anything is played', async (t) => {
  t.match(healthy.printed, /16 episodes.*\n.*samples, one per turn\n {2}1 optimizer update[^]*cannot engage[^]*evaluation before/);
  t.equal(healthy.summary().status, 'completed', 'and no guard stops a healthy run');
  const other = await attempt(['loss.sample_unit=episode', 'policy.train_global_batch_size=4']);
  t.match(other.printed, /16 samples, one per episode\n {2}4 optimizer updates[^]*can engage/);
});

const constant = pluginOf('reward', () => ({ score: () => ({ value: 0.1, success: false, terms: {} }) }));

t.test('5: groups without signal stop the run, with the cause', async (t) => {
  const long = ['grpo.max_num_steps=20', 'reward=planted'];
  const greedy = await attempt([...long, 'policy.generation.top_k=1'], [constant]);
  stopsWithCheckpoint(t, greedy, /no group has had an advantage for 7 steps.*\n.*identical.*\n.*top_k \(1\)/);
  const flat = await attempt([...long, 'guard.no_signal.episodes=48'], [constant]);
  stopsWithCheckpoint(t, flat, /for 3 steps.*\n.*the rollouts differ, but/);
});

t.test('6: a sampler whose tokens are not what it scored stops the run', async (t) => {
  const again = (model, reply) => ({ ...reply, tokens: reply.tokens.toReversed() });
  const generate = async (model, requests, settings) => (await model.generate(requests, settings)).map((reply) => again(model, reply));
  const result = await attempt(['sampler=planted'], [pluginOf('sampler', () => ({ generate }))]);
  stopsWithCheckpoint(t, result, /log-probabilities differ by [\d.]+ a token[^]*~guard.logprob_gap/);
  t.ok(healthy.metrics().every((line) => line.logprob_gap < 1e-4));
});

t.test("7: eval has the run's settings, and prints each difference", async (t) => {
  const progress = transcript();
  await evaluateRecipe(healthy.dir, ['grpo.max_rollout_turns=2'], loader([]), { progress });
  t.match(progress.text, /differ from the run's\n.*\n +grpo.max_rollout_turns +2 +null\n.*memory: /);
});

t.test('8: a collapse stops the run, and the best checkpoint is kept', async (t) => {
  const scheduler = pluginOf('scheduler', () => ({ factor: (step) => (step < 6 ? 1 : -100) }));
  const overrides = [
    'scheduler=planted',
    'grpo.max_num_steps=30',
    'grpo.val_period=3',
    'grpo.val_num_generations_per_prompt=12',
    'data.val_size=2',
    'grpo.num_prompts_per_step=6',
    'kl=k3',
    'kl.coef=1e-6',
  ];
  const result = await attempt([...overrides, 'guard=[collapse]', 'guard.collapse.window=3', 'guard.collapse.kl=0.5'], [scheduler]);
  stopsWithCheckpoint(t, result, /the policy has collapsed\n {2}the mean reward went from 0\.\d+ to/);
  const { best, eval: evaluations } = result.summary();
  t.equal(best.value, Math.max(...evaluations.periodic.map((each) => each.success_rate)));
  t.ok(readJson(result.dir, best.checkpoint, 'checkpoint.json').step <= 6);
});

t.test('9: a key that nothing reads is an error, and one without effect a warning', async (t) => {
  t.match((await attempt(['+grpo.max_num_step=1'])).error, { exitCode: 2, message: /did you mean max_num_steps/ });
  const { printed } = await attempt(['clipping.high=0.3', 'grpo.max_num_steps=1']);
  t.match(printed, /warning: .*clipping.high has no effect[^]*every ratio is 1/);
});

t.test('10: a dead env is retried, masked and counted, and stops the run if it stays dead', async (t) => {
  const dying = (dies) => counterPlugins({ hook: (event, { id }) => dies(id) && Promise.reject(new Error('gone')) });
  const some = await attempt(
    ['data.shuffle=false', 'grpo.max_num_steps=1', 'grpo.num_prompts_per_step=4'],
    dying((id) => id === 'train1'),
  );
  t.hasStrict(some.metrics()[0], { episodes: 32, masked_episodes: 8, trained_episodes: 24, env_retries: 16 });
  t.match(
    (
      await attempt(
        [],
        dying(() => true),
      )
    ).error,
    { exitCode: 3, message: /16 of 16 episodes could not be scored\n.*gone/ },
  );
});

t.test('11: the micro-batch size changes nothing', async (t) => {
  const single = await attempt(['policy.train_micro_batch_size=1', 'grpo.max_num_steps=1']);
  const norms = [single, healthy].map(({ metrics }) => metrics()[0].grad_norm);
  t.ok(norms[0] > 0 && Math.abs(norms[0] / norms[1] - 1) < 1e-4, norms.join());
});

t.test('12: a resumed run repeats no task and keeps its schedule', async (t) => {
  const controller = new AbortController();
  const plugins = [
    pluginOf('guard', () => ({ watch: ({ history }) => void (history.length === 2 && controller.abort(new Error('stop'))) })),
  ];
  const { dir, metrics } = await attempt(['guard=[planted]', 'grpo.max_num_steps=4', 'scheduler=cosine', WHOLE], plugins, {
    signal: controller.signal,
  });
  t.equal(metrics().length, 2);
  await resumeRun(dir, [], loader(plugins));
  t.strictSame(metrics(), healthy.metrics());
});

t.test('13: a gradient that is not finite never reaches the weights', async (t) => {
  const clipping = pluginOf('clipping', () => ({ objective: ({ ratio, advantage }) => ratio.mul(advantage).div(0) }));
  const result = await attempt(['clipping=planted', 'grpo.max_num_steps=9'], [clipping]);
  stopsWithCheckpoint(t, result, /not finite in 3 updates in a row/);
  const weightsIn = (dir) => readJson(dir, 'checkpoint.json').files['model.safetensors'].sha256;
  t.equal(weightsIn(join(result.dir, result.summary().stages[0].checkpoint)), weightsIn(policy.model_name));
});

t.test('14: a long prompt loses whole old turns, or is refused', async (t) => {
  const trainer = fakeTrainer({ config: { policy: { max_total_sequence_length: 30 } } });
  const turn = (text) => ({ observation: { text }, reply: { text: 'tap' } });
  const build = (text) => new PromptBuilder(trainer, 5).build(taskOf('long'), { text }, [turn('<old image>'), turn('<image>')]);
  t.equal(trainer.policy.chat.decode((await build('<now>')).tokens), '<image>|tap|<now>|');
  await t.rejects(build('x'.repeat(40)), { exitCode: 2, message: /policy.max_total_sequence_length is 30 tokens/ });
});

t.test('15: every rate has its interval, and the gain is paired by task', async (t) => {
  const { gain } = healthy.summary().eval;
  t.ok(gain.pairs === 24 && gain.interval[0] < 0 && gain.interval[1] > 0, 'four tiny steps show no gain');
  t.match(summaryText(healthy.summary(), ''), /success +[\d.]+% \[.*\] +[\d.]+% \[.*\] +\S+ \[.*\] +not clear\n +24 held-out/);
});

t.test("16: a reward that throws, or is null or NaN, is masked and left out of its group's baseline", async (t) => {
  const values = [() => JSON.parse(''), () => null, () => NaN, ...[1, 1, 1, 1, 1].map((value) => () => value)];
  const reward = pluginOf('reward', () => ({ score: ({ rollout }) => ({ value: values[rollout](), success: true, terms: {} }) }));
  const { dir, metrics } = await attempt(['reward=planted'], [reward]);
  t.hasStrict(metrics()[0], { masked_episodes: 6, reward_mean: 1, zero_advantage_fraction: 1 });
  t.same(
    readJsonLines(dir, 'episodes/step-1.jsonl').map(({ reward }) => reward?.value ?? null),
    [null, null, null, 1, 1, 1, 1, 1],
  );
});

t.test('17: equal rewards give exact zeros', async (t) => {
  const { dir, metrics } = await attempt(['reward=planted', 'grpo.num_generations_per_prompt=3'], [constant]);
  t.not((0.1 + 0.1 + 0.1) / 3, 0.1, 'though their mean is not theirs');
  t.same(
    [new Set(readJsonLines(dir, 'episodes/step-1.jsonl').map(({ advantage }) => advantage)), metrics()[0].grad_norm],
    [new Set([0]), 0],
  );
});

t.test('18: screens that go blank or freeze are an env_error', async (t) => {
  const pictures = { live: (count) => [count, 0, 0, 9, 9, 9], frozen: () => [1, 0, 0, 9, 9, 9], blank: () => [7, 8, 9, 7, 8, 9] };
  let state = 'live';
  const show = (observation) => ({
    ...observation,
    screenshot: imageFromRgb(2, 1, Uint8Array.from(pictures[state](parseInt(observation.text)))),
  });
  const plain = counterEnv();
  const reset = async (task) => {
    const session = await plain.reset(task);
    return {
      ...session,
      first: show(session.first),
      step: async (action) => ({ observation: show((await session.step(action)).observation) }),
    };
  };
  const trainer = fakeTrainer({
    env: { ...plain, reset },
    policy: fakePolicy({ say: () => 'tap' }),
    config: { grpo: { env_attempts: 1 } },
  });
  const assignments = range(12).map((group) => ({ task: taskOf(`t${group}`), group, rollout: 0, key: [group] }));
  const endings = async (now) => {
    state = now;
    const { episodes } = await play(trainer, assignments, generationSettings(trainer.config, 'training'));
    return [...new Set(episodes.map(({ ending, error }) => error ?? ending))];
  };
  t.same(await endings('live'), ['step_limit']);
  t.match(await endings('frozen'), [/^the screen is frozen: none of 48 actions changed it, where 100% used to/]);
  t.match(await endings('blank'), [/^the screenshot is blank/]);
  t.same(await endings('live'), ['step_limit']);
});

t.test('19: test tasks among the training tasks are left out and counted', async (t) => {
  const tasks = async () => ({ train: ['a', 'b', 'c'].map((id) => taskOf(id)), test: ['b', 'c', 'd'].map((id) => taskOf(id)) });
  const { printed, summary } = await attempt(['grpo.max_num_steps=1', 'grpo.val_at_end=true'], counterPlugins({ tasks }));
  t.match(printed, /warning: 2 of 3 test tasks are also training tasks of these weights, such as b/);
  t.hasStrict(summary().eval.after, { episodes: 1, left_out: 2 });
});
