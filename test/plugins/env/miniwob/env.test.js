import t from 'tap';
import { expert, startMiniwob, successRate } from '../../../support/miniwob.js';

const PRACTICE = { root: 'bundled:miniwob-grpo', tasks: ['practice'], max_clicks: { practice: 2 }, train_listings: 150, test_listings: 50 };
const click = (element) => ({ type: 'click', element });

t.test('the practice page', async (t) => {
  const env = await startMiniwob(t, PRACTICE);
  const { train, test } = await env.tasks();
  const firstOf = async (task) => (await env.reset(task)).first;

  await t.test('no two tasks show the same listing, within a split or across them', async (t) => {
    t.same([train.length, test.length], [150, 50]);
    const listings = await Promise.all([...train, ...test].map(firstOf));
    t.equal(new Set(listings.map((listing) => JSON.stringify(listing))).size, 200);
    t.ok(train.at(-1).data.seed > 149, 'some seeds had to be passed over');
  });

  await t.test('the expert wins every task, all at once on one page', async (t) => {
    t.equal(await successRate(env, test, expert), 1);
  });

  await t.test('episodes of one task do not see each other', async (t) => {
    const listings = await Promise.all(test.map(firstOf));
    const task = test[listings.findIndex(({ instruction }) => instruction.startsWith('Choose'))];
    const [right, wrong, idle] = await Promise.all([task, task, task].map(env.reset));
    const { instruction, elements } = right.first;
    const wanted = elements.find(({ text }) => instruction.startsWith(`Choose "${text}"`));
    const other = elements.find((element) => element !== wanted);
    const ticked = ({ observation }) => observation.elements.filter(({ checked }) => checked).map(({ id }) => id);

    t.same(ticked(await right.step(click(wanted.id))), [wanted.id]);
    t.same(ticked(await wrong.step(click(other.id))), [other.id]);
    t.same(await idle.step(click(99)), { observation: idle.first, over: false }, 'an id that is not listed does nothing');
    t.match(await right.verdict(), { goal: false }, 'not before it is sent');
    for (const session of [right, wrong]) t.equal((await session.step(click(elements.length))).over, true);
    t.same(await right.verdict(), { goal: true, progress: 1, sideEffects: [] });
    for (const session of [wrong, idle]) t.same(await session.verdict(), { goal: false, progress: 0, sideEffects: [] });
  });

  await t.test('a task that the env cannot play says why', async (t) => {
    await t.rejects(env.reset({ ...test[0], template: 'click-link' }), /add it to env.tasks/);
    await t.rejects(env.reset({ ...test[0], data: null }), /no page seed/);
  });
});

t.test('pages that cannot be trained on', async (t) => {
  const page = (body) => `<button>ok</button><script>
    Math.seedrandom = () => {};
    var WOB_DONE_GLOBAL = false;
    var core = { startEpisodeReal() {}, endEpisode() {}, getUtterance: () => 'Wait.' };
    ${body}</script>`;
  const pages = {
    'constant.html': page(''),
    'unseeded.html': page('core.getUtterance = () => String(Math.random());'),
    'blank.html': page('document.querySelector("button").hidden = true;'),
    'scriptless.html': '<p>Nothing here.',
  };
  const tasks = Object.keys(pages).map((file) => file.replace('.html', ''));
  const env = await startMiniwob(t, { root: t.testdir({ miniwob: pages }), tasks: tasks.slice(0, 3) });
  const reset = (template, from = env) => from.reset({ id: template, template, maxSteps: 1, data: { seed: 0 } });

  await t.rejects((await reset('unseeded')).step(click(1)), /two different problems for seed 0/);
  await t.rejects(reset('blank'), /nothing to click/);
  await t.rejects((await reset('constant')).expert(), /no 1 click\(s\) solve constant/);
  await t.rejects(env.tasks(), { message: /too few different listings: found 1,/, exitCode: 2 });
  const broken = await startMiniwob(t, { root: t.testdirName, tasks });
  await t.rejects(reset('scriptless', broken), /scriptless.html failed: .*core.js did not load/);
});
