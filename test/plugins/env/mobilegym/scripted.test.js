// What the scripted templates, marks and memoizing need no simulator for. The rest is in test/long/mobilegym-scripted.test.js.
import countBy from 'lodash/countBy.js';
import t from 'tap';
import { describeControls, findControls } from '#plugins/env/mobilegym/controls.js';
import plugin from '#plugins/env/mobilegym/index.js';
import { memoized } from '#plugins/env/mobilegym/memoize.js';
import { drawInstances, scriptOf } from '#plugins/env/mobilegym/scripted.js';
import { BrowserPool } from '#plugins/shared/browser/pool.js';
import { optionsOf } from '../../../support/plugin-options.js';

const draw = (counts, options) => drawInstances(counts, optionsOf(plugin, options));

/** What an app's first screen will list, read from the state that the simulator is given. */
function listed(task) {
  const { apps = {}, os } = scriptOf(task).patch(0);
  const names = [
    ...(apps.clock?.alarms.map(({ hour, minute }) => `alarm ${hour}:${minute}`) ?? []),
    ...(apps.notes?.notes.map(({ title }) => `note ${title}`) ?? []),
    ...(apps.wechat?.chats.map(({ user }) => `chat ${user.name}`) ?? []),
    ...(os?.providers.sms.conversations.map(({ sender }) => `sms ${sender}`) ?? []),
  ];
  return names.sort().join();
}

t.test('no two tasks start on phones that list the same, even when both splits have one seed', async (t) => {
  // So many that, unchecked, the lists of two notes or chats would repeat dozens of times.
  const { train, test } = draw({ train: 600, test: 200 }, { train_seed: 1, test_seed: 1 });
  t.strictSame(new Set(Object.values(countBy(test, 'template'))), new Set([200]));
  t.equal(new Set([...train, ...test].map(listed)).size, train.length + test.length);
  t.strictSame(draw({ train: 1, test: 200 }, { test_seed: 1 }).test, test, 'the test tasks do not depend on the others');
  t.notSame(draw({ train: 1, test: 200 }, { test_seed: 2 }).test, test);
});

t.test('choosing templates, and their step limits', async (t) => {
  const limits = (options) => draw({ train: 1, test: 0 }, options).train.map(({ template, maxSteps }) => [template, maxSteps]);
  t.strictSame(limits({ tasks: ['clock', 'wechat.OpenNewFriends'] }), [['clock.ToggleAlarm', 3], ['wechat.OpenNewFriends', 4]]);
  t.strictSame(limits({ tasks: ['clock', 'wechat'], without_apps: ['wechat'], spare_steps: 0 }), [['clock.ToggleAlarm', 2]]);
  t.throws(() => limits({ tasks: ['clock.AddAlarm'] }), /clock.AddAlarm has no scripted template.*choose from clock.ToggleAlarm/s);
  t.throws(() => draw({ train: 40_000, test: 0 }, { tasks: ['notes'] }), /more start states than notes.ChangeViewMode has/);
  t.throws(() => scriptOf({ id: 'x', template: 'toString', data: { seed: 1, entries: [] } }), /toString is not a scripted template/);
  t.equal(scriptOf({ id: 'x', template: 'clock.ToggleAlarm', data: { seed: 1 } }), undefined);
});

t.test('options that do not go together', async (t) => {
  const errors = (options, objective = 'grpo') => {
    const found = [];
    const config = { env: { plugin: 'mobilegym' }, objective: { plugin: objective }, grpo: { max_num_steps: 1 } };
    plugin.check(optionsOf(plugin, options), { key: 'env', config, error: (_, message) => found.push(message), noEffect() {} });
    return found.join();
  };
  const scripted = { instances: { train: 1, test: 1 }, language: 'en' };
  t.equal(errors({ ...scripted, marks: true, memoize: true }, 'sft'), '');
  t.match(errors(scripted, 'sft'), 'env mobilegym gives none');
  t.match(errors({ ...scripted, language: 'zh' }), 'the scripted templates are in English');
  t.match(errors({ ...scripted, test_seed: 42, train_seed: 42 }), 'those that other runs train on');
  t.match(errors({ memoize: true, clock: null }), 'on the real clock');
});

t.test('controls are what a tap can reach', async (t) => {
  const pool = new BrowserPool({ pages: 1, viewport: { width: 400, height: 800 } });
  t.teardown(() => pool.dispose());
  const controls = await pool.use(async (page) => {
    await page.setContent(`<style>body { margin: 0 } body > * { position: absolute; left: 0; width: 200px; height: 40px }</style>
      <div class="react" style="width: 400px; height: 800px">backdrop</div>
      <div class="react" style="width: 400px">status bar</div>
      <div class="react" style="top: 100px">row <button style="float: right; height: 40px" aria-label="switch"></button></div>
      <div style="top: 200px" data-trigger="tab.me">Me</div>
      <div style="top: 250px">plain text</div>
      <button style="top: 300px">covered</button><div style="top: 300px"></div>
      <button style="top: 400px" disabled>disabled</button>
      <button style="top: 500px; opacity: 0">unseen</button>
      <button style="top: 900px">below the screen</button>`);
    await page.$$eval('.react', (elements) => elements.forEach((element) => (element.__reactProps$x = { onClick() {} })));
    return (await page.evaluateHandle(findControls)).evaluate(describeControls);
  });
  t.strictSame(controls.map(({ text, name }) => [text, name]), [['row', ''], ['switch', ''], ['Me', 'tab.me']]);
  t.strictSame(controls[0].point, [0.25, 0.15]);
});

t.test('memoizing', async (t) => {
  const task = { id: 'a', template: 'sum', data: null };
  const click = (element) => ({ type: 'click', element });
  /** A phone that adds up its clicks, and whose goal is 3. */
  function adder({ capacity = 100, fails = () => false, drifts = false } = {}) {
    const counts = { opened: 0, closed: 0 };
    const open = async () => {
      const drift = drifts ? counts.opened : 0;
      let sum = 0;
      const observe = () => ({ instruction: 'Make 3.', elements: [1, 2].map((id) => ({ id, text: String(sum + drift) })) });
      counts.opened++;
      return {
        first: observe(),
        step: async ({ element = 0 }) => (fails() ? Promise.reject(new Error('crash')) : ((sum += element), { observation: observe() })),
        verdict: async () => ({ goal: sum === 3 }),
        close: async () => void counts.closed++,
      };
    };
    return { reset: memoized(open, capacity), counts };
  }
  async function playAll(reset, paths) {
    const sessions = await Promise.all(paths.map(() => reset(task)));
    const sums = paths.map(() => '0');
    for (const turn of [0, 1, 2]) {
      const steps = sessions.map((session, at) => paths[at][turn] && session.step(click(paths[at][turn])));
      for (const [at, step] of (await Promise.all(steps)).entries()) if (step) sums[at] = step.observation.elements[0].text;
    }
    const goals = await Promise.all(sessions.map(async (session) => (await session.verdict()).goal));
    await Promise.all(sessions.map((session) => session.close()));
    return sums.map((sum, at) => `${sum} ${goals[at]}`);
  }
  const PATHS = [[1, 2], [1, 2], [1], [1, 1, 1], [2, 2], [8, 1], [9, 1], []];
  const RESULTS = ['3 true', '3 true', '1 false', '3 true', '4 false', '1 false', '1 false', '0 false'];

  await t.test('only an episode that leaves the known paths takes a phone', async (t) => {
    const { reset, counts } = adder();
    t.strictSame(await playAll(reset, PATHS), RESULTS);
    t.strictSame(counts, { opened: 4, closed: 4 });
    t.strictSame(await playAll(reset, PATHS), RESULTS);
    t.equal(counts.opened, 4);
  });

  await t.test('what has been forgotten is played again', async (t) => {
    const { reset, counts } = adder({ capacity: 1 });
    t.strictSame(await playAll(reset, PATHS), RESULTS);
    t.ok(counts.opened > 4 && counts.closed === counts.opened);
  });

  await t.test('a failure is not kept', async (t) => {
    let crashes = 1;
    const { reset } = adder({ fails: () => crashes-- > 0 });
    await t.rejects(playAll(reset, [[1], [1]]), /crash/);
    t.strictSame(await playAll(reset, [[1, 2]]), ['3 true']);
  });

  await t.test('a phone that is still being set up when its episode ends is closed', async (t) => {
    const { reset, counts } = adder();
    await playAll(reset, [[]]);
    const session = await reset(task);
    await Promise.all([session.step(click(1)), session.close()]);
    t.strictSame(counts, { opened: 2, closed: 2 });
  });

  await t.test('a phone that does not repeat itself is found out', async (t) => {
    await t.rejects(playAll(adder({ drifts: true }).reset, [[1], [2]]), /two different screens after the same actions/);
  });
});
