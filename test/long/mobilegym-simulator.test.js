import { join } from 'node:path';
import omit from 'lodash/omit.js';
import sharp from 'sharp';
import t from 'tap';
import { decodeImage } from '#core/model/images/image.js';
import rewardPlugin from '#plugins/reward/shaped_progress.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { defaultsOf, needsCheckout, ownRunner, playScript, root, scriptedTask, SCRIPTS, simulator, TOUR } from '../support/mobilegym.js';
import { summaryOf } from '../support/pocket-runs.js';

t.setTimeout(3_600_000);
const skip = needsCheckout;
const CLOCK = '2026-05-26T10:00';
const reward = rewardPlugin.create(defaultsOf(rewardPlugin));

async function started(t, options) {
  const ours = simulator({ clock: CLOCK, ...options });
  t.teardown(() => ours.env.dispose());
  await ours.env.start();
  return ours;
}

async function play(ours, script) {
  const played = await playScript(ours, script);
  await played.session.close();
  return played;
}

/** What a shift by one CSS pixel stays below: a page that was drawn during an animation keeps another rounding. */
const SAME_SCREEN = 48;

/** The largest difference, of 255, between the mean colours of squares of 8 CSS pixels. */
async function difference(...images) {
  const reduced = ({ rgb, width, height }) => sharp(rgb, { raw: { width, height, channels: 3 } }).resize(45, 100).raw().toBuffer();
  const [a, b] = await Promise.all(images.map(reduced));
  return Math.max(...a.map((value, at) => Math.abs(value - b[at])));
}

/** With images left out, as both agents would send them. */
function wordsOf(messages) {
  const parts = (content) => (typeof content === 'string' ? [content] : content.map((part) => part.text ?? 'an image'));
  return messages.map(({ role, content }) => [role, ...parts(content)]);
}

t.test("scripts get the verdicts, prompts and screens of MobileGym's own runner", { skip }, async (t) => {
  const ours = await started(t);
  // A long pause, so that on a busy machine its screenshots too are of screens at rest.
  const theirs = await ownRunner({ pause: 3, clock: Date.parse(CLOCK) });
  t.teardown(() => theirs.dispose());
  for (const script of [...SCRIPTS, TOUR]) {
    await t.test(`${script.name}: ${script.outcome}`, async (t) => {
      t.setTimeout(600_000);
      const [got, expected] = [await play(ours, script), await theirs.play(script)];
      t.strictSame(omit(got.verdict, 'facts'), expected.verdict);
      const { value, success } = reward.score({ ending: 'done' }, got.verdict);
      t.equal(success, expected.success);
      t.equal(success ? 'success' : got.verdict.goal ? 'side effect' : 'fail', script.outcome);
      t.equal(value, script.reward);

      const history = got.observations.map((observation, at) => ({ observation, reply: { text: JSON.stringify(script.replies[at]) } }));
      t.strictSame(wordsOf(ours.agent.messages(history.pop().observation, history)), wordsOf(expected.messages));
      const screens = await Promise.all(expected.screenshots.map((jpeg) => decodeImage(Buffer.from(jpeg, 'base64'))));
      const differences = await Promise.all(got.observations.map(({ screenshot }, at) => difference(screenshot, screens[at])));
      // Alipay's second screen has a random payment code.
      if (script.name.startsWith('alipay')) differences.splice(1, 1);
      t.ok(Math.max(...differences) < SAME_SCREEN, `screens differ by ${differences.join(' ')}`);
      t.ok((await difference(screens[0], screens.at(-1))) > SAME_SCREEN, 'which the script itself exceeds');
    });
  }
});

t.test('an episode leaves nothing to the next, and a crash costs only its own', { skip }, async (t) => {
  const ours = await started(t);
  const alarm = SCRIPTS.find(({ name }) => name === 'clock.ToggleAlarm');
  const stateAtStart = async (meddle) => {
    const session = await ours.env.reset(scriptedTask(alarm));
    const state = await session.phone.page.evaluate('JSON.stringify([__SIM__.getState(), sessionStorage.left])');
    await meddle?.(session);
    await session.close();
    return JSON.parse(state);
  };
  const fresh = await stateAtStart();
  t.ok(JSON.stringify(fresh).match(/(?<="modifiedAt":)\d+/g).every((time) => time <= Date.parse(CLOCK)), 'no file is from the future');
  const first = await play(ours, alarm);
  await play(ours, TOUR);
  const write = ({ phone }) => phone.page.evaluate('sessionStorage.left = 1; __SIM_FS__.write("/sdcard/left.txt", "x").then(() => {})');
  t.strictSame(await stateAtStart(write), fresh, 'after actions');
  t.strictSame(await stateAtStart(), fresh, 'after a file was written');

  await stateAtStart(async (session) => {
    session.phone.page.browser().process().kill('SIGKILL');
    await t.rejects(session.step({ type: 'home' }));
  });
  await stateAtStart(async (session) => {
    await session.setting.python.stop();
    await t.rejects(session.verdict());
  });
  const again = await play(ours, alarm);
  t.strictSame(again.verdict, first.verdict, 'with a new browser and a new Python');
  t.ok((await difference(...[again, first].map(({ observations }) => observations.at(-1).screenshot))) < SAME_SCREEN);
});

t.test('a window that replaces a lost one inherits nothing', { skip }, async (t) => {
  const ours = await started(t);
  const alarm = SCRIPTS.find(({ name }) => name === 'clock.ToggleAlarm');
  const { session } = await playScript(ours, alarm);
  await session.phone.page.evaluate('localStorage.setItem("left", "1")');
  await session.phone.page.close();
  await session.close();
  const { phone } = await ours.env.reset(scriptedTask(alarm));
  t.equal(await phone.page.evaluate('localStorage.getItem("left")'), null);
});

t.test('a GRPO step with the tiny model', { skip }, async (t) => {
  const dir = join(t.testdir(), 'run');
  const summary = await summaryOf(
    dir,
    ...['run', 'mobilegym-sim2real', 'scale=smoke', 'env=mobilegym', `env.root=${JSON.stringify(root)}`, 'env.tasks=[wechat]'],
    ...['grpo.max_num_steps=1', 'grpo.num_prompts_per_step=1', 'grpo.num_generations_per_prompt=2', 'grpo.max_rollout_turns=2'],
    ...['grpo.val_at_start=false', 'grpo.val_at_end=false'],
  );
  const [step] = readJsonLines(dir, 'metrics.jsonl');
  t.match(summary, { steps: 1, optimizer_updates: 1 });
  t.match(step, { env_retries: 0 });
  // This model has seen neither Chinese nor these apps. Where its rewards are equal, the gradient is the entropy bonus's.
  t.ok(step.grad_norm > 0);
  t.comment(JSON.stringify(step));
});
