import sharp from 'sharp';
import t from 'tap';
import { encodePng, imageFromRgb } from '#core/model/images/image.js';
import { checkedMessages, checkedScore, checkedSplits, checkEnv } from '#core/plugin/return-values.js';
import { generationSettings } from '#core/train/generation.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { play } from '#core/train/rollouts.js';
import { disturbing, repainting } from '#plugins/corruption/shared/wrappers.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf, wordsAgent } from '../../support/fake-trainer.js';

const [width, height] = [2, 2];
const pixelsOf = (target) => Uint8Array.from({ length: 12 }, (_, at) => at * target);
const showing = (screenshot) => ({ instruction: 'look', text: '', screenshot });

/** Plays three tasks of one tap each. `change(task)` is laid over each session. */
async function played(change, { config, ...slots } = {}) {
  const counter = counterEnv();
  const env = { ...counter, reset: async (task) => ({ ...(await counter.reset(task)), ...change(task.data) }) };
  const trainer = fakeTrainer({ config, env, policy: fakePolicy({ say: () => 'tap' }), ...slots });
  const assignments = [1, 2, 3].map((n) => ({ task: taskOf(`t${n}`, n, { maxSteps: 1 }), group: n, rollout: 0, key: [n] }));
  return { trainer, ...(await play(trainer, assignments, generationSettings(trainer.config, 'training'))) };
}

const screensOf = ({ episodes }) => episodes.map(({ turns }) => turns[0].observation.screenshot);
const expected = [1, 2, 3].map((target) => imageFromRgb(width, height, pixelsOf(target)));
const layer = (paint) => ({
  config: { corruption: { own: { plugin: 'own' } } },
  corruption: [{ wrap: async (session) => ({ ...session, first: showing(paint(session.first.screenshot)) }) }],
});

t.test('three screens stay three', async (t) => {
  for (const hash of [undefined, 'same']) {
    t.strictSame(screensOf(await played(({ target }) => ({ first: showing({ width, height, rgb: pixelsOf(target), hash }) }))), expected);
  }
  const shared = showing({ width, height, rgb: new Uint8Array(12) });
  const drawOver = ({ target }) => (shared.screenshot.rgb.set(pixelsOf(target)), { first: shared });
  t.strictSame(screensOf(await played(drawOver)), expected, 'from one buffer');

  const own = ({ target }) => ({ first: showing(expected[target - 1]) });
  t.equal(screensOf(await played(own))[0], expected[0], 'one that was hashed here is not copied');
  const [repainted] = screensOf(await played(own, layer((image) => ({ ...image, rgb: pixelsOf(2) }))));
  t.equal(repainted.hash, expected[1].hash, "a corruption's does not keep the old hash");
  const inPlace = layer((image) => (image.rgb.reverse(), image));
  await t.rejects(played(() => ({ first: showing({ width, height, rgb: pixelsOf(1) }) }), inPlace), /corruption own: .* drawn on in place/);
});

t.test('PNG and JPEG bytes are pictures, also in messages', async (t) => {
  const png = await encodePng(expected[0]);
  const files = [png, await sharp(png).jpeg().toBuffer(), png.subarray(0, 60)];
  const { episodes } = await played(({ target }) => ({ first: showing(files[target - 1]) }));
  t.strictSame(episodes[0].turns[0].observation.screenshot.rgb, pixelsOf(1));
  t.match(episodes[1].turns[0].observation.screenshot, { width, height, hash: /^\w{32}$/ });
  t.match(episodes[2], { ending: 'env_error', error: /env counter: .* task t3, first.screenshot is no PNG, JPEG or WebP file/ });

  const messages = [{ role: 'user', content: [png, { ...expected[0], rgb: pixelsOf(2) }].map((image) => ({ type: 'image', image })) }];
  const opened = (await played(() => ({ first: { ...showing(), messages } }))).episodes[0].turns[0].observation.messages;
  for (const [{ content }] of [opened, await checkedMessages(messages, { plugin: 'agent own' })]) {
    t.strictSame([content[0].image.rgb, content[1].image.hash], [pixelsOf(1), expected[1].hash]);
  }
});

t.test('a wrong shape ends the run, and names the plugin and the field', async (t) => {
  const gives = (value) => async () => value;
  for (const [change, message] of [
    [{ first: undefined }, /^env counter: in what reset\(\) returned for task t1, first is undefined, but must be object/],
    [{ first: { text: '' } }, /first.instruction is missing/],
    [{ first: showing('shot.png') }, /first.screenshot is 'shot.png'\n {2}give the bytes of a PNG/],
    [{ first: showing({ width, height, rgb: new Uint8Array(16) }) }, /first.screenshot.rgb has 16 bytes, but 2 × 2 pixels have 12/],
    [{ first: { ...showing(), elements: [{ id: '1', kind: '', text: '' }] } }, /first.elements\[0\].id is '1', but must be number/],
    [{ step: undefined }, /step is undefined, but must be a function/],
    [{ step: gives(showing()) }, /step\(\) returned for task t1, observation is missing/],
    [{ step: gives({ observation: showing(), over: 'false' }) }, /over is 'false', but must be true or false/],
    [{ step: gives({ observation: showing(), reward: '1' }) }, /step\(\) returned for task t1, reward is '1', but must be number/],
    [{ step: gives({ observation: showing(), reward: NaN }) }, /reward is NaN, but must be finite/],
    [{ verdict: gives({ goal: 'false' }) }, /verdict\(\) returned for task t1, goal is 'false', but must be true or false/],
    [{ verdict: gives({ goal: true, progress: 50 }) }, /progress is 50, but must be from 0 to 1/],
  ]) {
    await t.rejects(played(() => change), { exitCode: 2, message });
  }
  const { episodes } = await played(() => ({ verdict: gives({ goal: 1, score: null }) }));
  t.strictSame(episodes[0].verdict, { goal: true, progress: 1, sideEffects: [] });

  t.throws(() => checkEnv({ maxParallel: 0 }, 'env own'), /env own: in what create\(\) returned, maxParallel is 0, but must be >= 1/);
  t.doesNotThrow(() => checkEnv({ maxParallel: Infinity }, 'env own'));
  const splits = (task) => () => checkedSplits({ train: [taskOf('a')], test: [], validation: [task] }, 'env own');
  t.throws(splits(taskOf(7)), /env own: in what tasks\(\) returned, validation\[0\].id is 7, but must be string/);
  t.throws(splits({ id: 'b', template: 'b', max_steps: 1 }), /validation\[0\].maxSteps is missing/);
  t.throws(() => checkedSplits([], 'tasks own'), /tasks own: in what splits\(\) returned, the value is \[\], but must be object/);
});

t.test("a step's reward is kept in its turn, under corruptions too", async (t) => {
  const observation = showing(expected[0]);
  const step = (target) => async () => ({ observation, over: false, reward: [0, -0.5, null][target - 1] });
  const paying = ({ target }) => ({ step: step(target), disturb: async () => observation });
  const corruption = [repainting((image) => image), disturbing('lock', { turns: [2] }, () => ({ type: 'lock' }))];
  for (const slots of [{}, { corruption, config: { corruption: { a: { plugin: 'a' }, b: { plugin: 'b' } } } }]) {
    t.strictSame((await played(paying, slots)).episodes.map(({ turns }) => turns[0].reward), [0, -0.5, undefined]);
  }
  t.throws(() => checkedScore({ value: 1, success: true, turns: [1] }, { plugin: 'own' }, 2), /for each of the episode's 2 turns/);
});

t.test('an action with a wrong field is a reply that did not parse', async (t) => {
  const parsing = (action) => played(() => ({}), { agent: { ...wordsAgent, actions: ['leap'], parse: () => action } });
  const { episodes, trainer } = await parsing({ type: 'tap', point: ['0.5', 1] });
  t.equal(episodes[0].ending, 'unparseable');
  t.match(trainer.warnings[0], /agent words: in what parse\(\) returned for "tap", point\[0\] is '0.5', but must be number/);
  t.equal((await parsing({ type: 'Done' })).episodes[0].ending, 'unparseable');
  t.equal((await parsing({ type: 'leap' })).episodes[0].ending, 'step_limit', 'a type that it declares is its own business');
  const pointless = await played(() => ({ step: async ({ point }) => point[0] }));
  t.match(pointless.episodes[0], { ending: 'env_error', error: /the tap action of agent words has no point/ });
  await t.rejects(parsing(Promise.resolve({ type: 'done' })), /agent words: in what parse\(\) returned, the value is Promise/);
});

t.test('a score of the wrong shape masks its episode', async (t) => {
  const { episodes } = await played(() => ({}));
  const scores = [{ value: 0, success: 'false', terms: {} }, { value: 1, success: 1, terms: { kept: 2, lost: NaN } }, 1];
  const reward = { score: ({ group }) => scores[group - 1] };
  const trainer = fakeTrainer({ config: { reward: { plugin: 'own' }, grpo: { max_masked_fraction: 1 } }, reward });
  t.strictSame((await scoreEpisodes(trainer, episodes)).map(({ score, error }) => score ?? error.split('\n')[0]), [
    "the reward own: in what score() returned, success is 'false', but must be true or false",
    { value: 1, success: true, terms: { kept: 2 } },
    'the reward own: in what score() returned, the value is 1, but must be object',
  ]);
  t.match(trainer.warnings, [/not trained on, and count as failures in an evaluation/]);
});
