// What the page says of run folders that are written by hand. test/slow/report.test.js does the same for the shipped recipes.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import t from 'tap';
import { lockFolder } from '#core/base/folder-lock.js';
import { imageFromRgb } from '#core/model/images/image.js';
import { useEnvironment } from '../../../support/mock-hub.js';
import { episodeOf, episodesOf, reportPage, stepsOf, writeRun } from '../../../support/report-page.js';

const root = t.testdir();
const write = (name, ...rest) => writeRun(join(root, name), ...rest);
const { page, show, texts, rows, reasons, trouble } = await reportPage(t);
const firstWords = (table) => table.map((cells) => cells.map((cell) => cell.split(/ \[| \//)[0]));
const trained = (before, after, more) => ({ train: { lines: stepsOf(2), before: episodesOf(before), after: episodesOf(after), ...more } });

t.test('each stage shows only what was measured in it, under its name', async (t) => {
  const dir = await write('stages', {
    base: { before: episodesOf([1, 1, 0, 0]) },
    warm: { lines: stepsOf(2, { success_rate: 1, reward_mean: 1 }), learnsFrom: 'demonstrations' },
    solver: {
      lines: stepsOf(2, { reward_terms: { brevity: 0.25 } }),
      before: 'base',
      periodic: [[3, [episodeOf('v', 1)]]],
      after: episodesOf([0, 1, 0, 0]),
    },
  });
  await show(dir);
  t.same(firstWords(await rows('#result')), [
    ['stage base', '4', '50.0%', '–', '–', ''],
    ['stage solver', '4', '–', '25.0%', '-25.0', ''],
  ]);
  t.match(await texts('.card .note'), ['4 test episodes; from the start of stage base', '4 test episodes']);
  t.same(await texts('.stage h3'), ['Stage warm, on demonstrations', 'Stage solver']);
  t.same(await texts('.stage figcaption'), ['Loss', 'Success', 'Reward', 'Reward term: brevity', 'Loss']);
  t.same(await texts('[aria-label=Success] circle'), ['test tasks, step 4: 0.250']);
  t.same(await texts('[aria-label=Success] rect'), ['validation tasks, step 3: 1.00']);
  t.same(await texts('#endings figcaption, #endings .caption'), [
    'base: Test tasks, before',
    'solver: Training episodes',
    'solver: Test tasks, after',
  ]);
  t.same(await texts('article h3'), ['✓ At the start of stage base done, reward 1', '✗ After training done, reward 0']);
  t.same(await texts('.reply'), ['done', 'done']);
  t.same(await texts('#collection option'), ['solver: test tasks', 'solver: validation tasks', 'base: test tasks, before training']);

  const late = trained([1, 1], [0, 1], { setting: { measured_in: 'base' } });
  await show(await write('late', { base: { before: episodesOf([1, 0, 0]), setting: { protocol: 'other' } }, ...late }));
  t.match((await rows('#result'))[1][2], /^100.0% .* from the start of stage base$/, 'one that was measured again is in no other row');
  t.same(await texts('.reply'), ['done', 'done']);
});

t.test('of 600 episodes, every template and corruption has some, failures come first, and the rest is counted', async (t) => {
  const all = (fails) =>
    range(600).map((index) => {
      const more = { template: `template${Math.floor(index / 20)}`, corruptions: [`corruption${index % 11}`] };
      return episodeOf(`task${index}`, Number(!fails(index)), more);
    });
  const stages = { train: { before: all((index) => index % 2 === 0), after: all((index) => index < 97) } };
  const counts = async (kind) => (await texts('#filter option')).filter((text) => text.startsWith(kind));

  await show(await write('many', stages));
  t.same(await texts('#extent'), [
    'Here: 256 of 600 episodes, with 97 of 97 failures. Not kept: 344; run.keep_eval_episodes sets how many are.',
  ]);
  const marks = (await texts('#scenes button')).map((text) => text[1]);
  t.equal(marks.join(''), '✗'.repeat(97) + '✓'.repeat(159));
  t.same((await rows('.each-task')).length, 600);
  await page.select('#filter', 'gained');
  t.same(await texts('.reply'), ['done', 'done'], 'an episode that was gained is there before and after');

  await show(await write('fewer', stages, { keep: 30 }));
  const [templates, corruptions] = [await counts('template'), await counts('corruption')];
  t.same([templates.length, corruptions.length, [...templates, ...corruptions].filter((text) => text.includes('(0 of'))], [30, 11, []]);

  await show(await write('fewest', stages, { keep: 4 }));
  t.match(await texts('#extent'), [/4 of 97 failures. Not kept: 596.* of 26 templates\. .* of 7 corruptions\.$/]);
  await show(await write('none', stages, { keep: 0 }));
  t.match(await texts('#extent, #scene'), [/^Here: 0 of 600 episodes/, 'None of these episodes is in the report.']);
});

t.test('mean reward leads where it is the result, alone and in a comparison', async (t) => {
  const paper = { title: 'Grid', reports: { mean_reward: { before: 0.569, after: 0.614 } } };
  const options = { summary: { headline: 'mean_reward' }, config: { paper } };
  const first = await write('reward', trained([0.2, 0.4], [0.5, 0.7]), options);
  await show(first);
  t.same(await texts('.lead .card b'), ['0.300', '0.600', '+0.300', '0.569 → 0.614']);
  t.same([(await texts('#curves figcaption'))[0], await texts('#tasks h2')], ['Reward', ['Mean reward by task']]);
  t.same((await rows('.each-task'))[0], ['t0', '0.200', '0.500']);
  await show(first, await write('reward-2', trained([0.2, 0.4], [0.1, 0.3]), options));
  t.same(firstWords(await rows('#result')).slice(0, 3), [
    ['reward', '2', '0.300', '0.600', '+0.300', ''],
    ['reward-2', '2', '0.300', '0.200', '-0.100', ''],
    ['the paper', '', '0.569', '0.614', '+0.045', ''],
  ]);
});

t.test('the headline gives both intervals, the masked episodes, and the test tasks that were trained on', async (t) => {
  const all = (rewardOf) => range(80).map((index) => episodeOf(`t${index}`, rewardOf(index), { template: `kind${index % 2}` }));
  const after = all((index) => (index === 1 ? null : 1 - (index % 2)));
  await show(await write('headline', { train: { before: all(() => 0), after, setting: { trained_on: 3, left_out: 2 } } }));
  const [, second, gain] = await texts('.card');
  t.equal(second, 'Success after50.0% [39.3, 60.7] over tasks[9.5, 90.5] over templates80 test episodes; 1 masked, counted as failed');
  t.match(gain, /\+50.0 .*40 gained, 0 lost; 1 pair with a masked episode; within noise for new templates$/);
  t.match(await texts('#result .caveat'), [/^Not held out: .* 3 test tasks/, /^Left out: 2 test tasks/]);
  await page.select('#filter', 'masked');
  t.match(await reasons(), { 1: 'masked: the judge is down' });
});

t.test('a failed episode says why it scored what it did', async (t) => {
  const checks = [
    { field: 'sent', passed: true },
    { field: 'city', passed: false, expected: 'Oslo' },
  ];
  const failed = episodeOf('a', 0.4, {
    data: { answers: ['Oslo', 'Christiania'] },
    ending: 'step_limit',
    verdict: { goal: false, progress: 0.5, sideEffects: ['alarm deleted'], facts: { answer: 'Bergen', checks } },
    score: { terms: { progress: 0.5, early_stop: 0.8 }, formula: 'progress × early_stop' },
  });
  const config = { reward: { plugin: 'mine', weight: 2 } };
  await show(await write('why', { train: { after: [failed, episodeOf('b', 0.5, { score: { terms: { style: 0.25 } } })] } }, { config }));
  t.same(await reasons(), [
    'ending: step_limit: it ran out of turns',
    'goal: not reached, progress 0.5',
    'expected answer: Oslo or Christiania',
    'answer: Bergen',
    'check failed: {"field":"city","expected":"Oslo"}',
    'check passed: {"field":"sent"}',
    'side effect: alarm deleted',
    'terms: progress 0.5, early_stop 0.8',
    'reward: progress × early_stop = 0.5 × 0.8 = 0.4',
  ]);
  await page.click('#scenes button:last-child');
  t.same((await reasons()).slice(-2), ['terms: style 0.25', 'reward: 0.5, by reward mine, weight 2']);
});

t.test('a page shows tasks and prompts as they are, and no secret that an older folder holds', async (t) => {
  const data = { answer: 'connect(password=pw0)', note: 'ask with sk-12345' };
  const prompts = ['WORD', 'NAME'].map((word) => `Search with https://shop.example/s?key=${word} now`);
  const runOf = (name, prompt) => {
    const summary = { warnings: ['401 at https://judge/?sig=abc'] };
    return write(name, { train: { after: [episodeOf('a', 0, { data })] } }, { config: { agent: { system_prompt: prompt } }, summary });
  };
  const dirs = [await runOf('code', prompts[0]), await runOf('more-code', prompts[1])];
  useEnvironment(t, { JUDGE_API_KEY: 'sk-12345' });
  await show(...dirs);
  t.ok((await reasons()).includes('expected answer: connect(password=pw0)'));
  t.same(await texts('.task pre, #warnings pre'), ['401 at https://judge/?sig=***', JSON.stringify({ ...data, note: 'ask with ***' })]);
  t.same(await rows('#configs'), [['agent.system_prompt', ...prompts]]);
});

t.test("runs that differ in one stage's setting have one difference, and each its own paper", async (t) => {
  const optimizer = { plugin: 'adamw', lr: 0.001, weight_decay: 0.01, betas: [0.9, 0.999] };
  const runOf = (name, keys, more, after = 0.2) => {
    const paper = { title: name, reports: { success_rate: { before: 0.1, after } } };
    return write(name, { warm: {}, ...trained([0, 0], [0, 1], { keys }) }, { config: { paper, seed: 1, optimizer, ...more } });
  };
  const plain = await runOf('plain');
  await show(plain, await runOf('faster', { optimizer: { ...optimizer, lr: 0.02 } }, {}, 0.9));
  t.same(await rows('#configs'), [['stages.train.optimizer.lr', '0.001', '0.02']]);
  t.same((await rows('#result')).slice(2), [
    ['the paper plain', '', '10.0%', '20.0%', '+10.0', ''],
    ['the paper faster', '', '10.0%', '90.0%', '+80.0', ''],
  ]);
  t.same(await texts('#result .caveat'), []);

  await show(plain, await runOf('foggy', {}, { seed: 2, env: { url: 'https://example.org?token=hunter2' }, corruption: { fog: {} } }));
  t.same(await rows('#configs'), [
    ['seed', '1', '2'],
    ['corruption', '[]', '["fog"]'],
    ['env.url', '–', 'https://example.org?token=***'],
  ]);
  await show(plain, await write('other', trained([0, 0], [1, 1], { setting: { protocol: 'other' } })));
  t.match(await texts('#result .caveat'), [/^Not measured alike/]);
  t.match(await texts('#curves .caveat'), [/^These evaluations on test tasks differ/]);
  t.match(await rows('#result'), [['plain, stage train / protocol 1'], ['other / protocol 2']]);
});

t.test('a sweep gives each setting a colour, a mean and a spread, and lists the points that have not started', async (t) => {
  const dir = join(root, 'sweep');
  mkdirSync(dir);
  const points = [];
  const add = async (lr, seed, after, more) => {
    const name = after ? `point-${points.length}` : null;
    points.push({ overrides: [`lr=${lr}`, `seed=${seed}`], status: after ? 'completed' : 'pending', dir: name });
    const stages = after && trained([0, 0, 0, 0], after, { lines: stepsOf(2, { success_rate: seed / 4 }), ...more });
    if (after) await write(join('sweep', name), stages, { config: { seed, optimizer: { lr } } });
  };
  for (const seed of [1, 2, 3]) await add(1, seed, range(4).map((index) => Number(index < seed)));
  await add(2, 1, [1, 1, 1, 1]);
  await add(2, 2);
  await add(3, 1);
  await add(4, 1, [0, 0, 0, 0]);
  await add(4, 2, [1, 1, 1, 1], { setting: { protocol: 'other' } });
  for (const lr of range(5, 11)) await add(lr, 1, [0, 0, 0, 0]);
  await write('sweep/of-an-earlier-command', trained([1], [1]));
  writeFileSync(join(dir, 'sweep.json'), JSON.stringify({ format: 1, points }));

  await show(dir);
  const means = await rows('.means');
  t.same(means[0].slice(1, 5), [
    '3 of 3',
    '0.0% [0.0, 0.0] / seeds 0.0% to 0.0%',
    '50.0% [0.0, 100.0] / seeds 25.0% to 75.0%',
    '+50.0 [-12.1, +100.0] / seeds +25.0 to +75.0',
  ]);
  t.same(means.slice(1, 5).map(([setting, seeds, , after]) => [setting, seeds, after]), [
    ['lr=2 / protocol 1', '1 of 2', '100.0%'],
    ['lr=3', '0 of 1', '–'],
    ['lr=4 (1) / protocol 1', '1 of 1', '0.0%'],
    ['lr=4 (2) / protocol 2', '1 of 1', '100.0%'],
  ]);
  const states = await rows('#points');
  const waiting = states.filter(([, status]) => status === 'not started').map(([point]) => point);
  t.same([states.length, waiting], [14, ['lr=2 seed=2', 'lr=3 seed=1']]);
  const colours = await page.$$eval('.means .swatch', (found) => found.map(({ style }) => style.backgroundColor));
  t.same([colours.length, new Set(colours).size], [11, 11]);
  const heights = (selector) => page.$eval(`[aria-label=Success] g ${selector}`, (path) => path.getAttribute('d').match(/(?<= )[\d.]+/g));
  t.same([await heights('.line'), await heights('.band')], [['83.0', '83.0'], ['120.5', '120.5', '45.5', '45.5']], '50%, in 25 to 75%');
  t.same((await rows('#configs')).map(([key]) => key), ['optimizer.lr']);

  await write('sweep/point-0', trained([0.25], [0.5]), { summary: { headline: 'mean_reward' } });
  await show(dir);
  t.same(await texts('.means th:first-child'), ['Mean reward', 'Success']);
});

t.test('a setting of which a check stopped a seed has no mean after training', async (t) => {
  const dir = join(root, 'stopped-sweep');
  mkdirSync(dir);
  const points = [];
  for (const [lr, seed, status] of [[1, 1, 'completed'], [1, 2, 'stopped'], [2, 1, 'completed'], [2, 2, 'failed']]) {
    const name = `point-${points.length}`;
    points.push({ overrides: [`lr=${lr}`, `seed=${seed}`], status, dir: name });
    await write(join('stopped-sweep', name), trained([0, 0], [1, 1]), { config: { seed, optimizer: { lr } }, summary: { status } });
  }
  writeFileSync(join(dir, 'sweep.json'), JSON.stringify({ format: 1, points }));

  await show(dir);
  t.same((await rows('.means')).map((row) => row.slice(0, 5)), [
    ['lr=1', '1 of 2 / a check stopped 1 seed, so there is no mean after training', '0.0%', '–', '–'],
    ['lr=2', '1 of 2', '0.0%', '100.0%', '+100.0'],
  ]);
});

const underWay = (name, writtenAt) => {
  const stages = { warm: { after: episodesOf([1, 0]) }, train: { lines: stepsOf(3, { success_rate: 0.75 }) } };
  const progress = { stage: 'train', activity: 'training', finished: 3, total: 10 };
  return write(name, stages, { summary: { status: 'running', planned_steps: 10, progress, written_at: writtenAt.toISOString() } });
};

t.test('a run under way shows its stage, its total and its figures so far', async (t) => {
  const dir = await underWay('going', new Date());
  t.teardown(lockFolder(dir));
  await show(dir);
  t.match(await texts('.run p:not([hidden])'), [/^running 3 of 10 steps · .* UTC$/, 'In stage train (2 of 2): training, 3 of 10']);
  t.same([await texts('#result h2'), await texts('.card b')], [['Figures so far: stage warm'], ['50.0%', '75.0%']]);
  t.equal(await page.$('.caveat:not([hidden])'), null);
});

t.test('the page of a killed run says that it is stale, and a new one that the run has died', async (t) => {
  const time = new Date(Date.now() - 30.5 * 60_000);
  const dir = await underWay('killed', time);
  const release = lockFolder(dir);
  await show(dir);
  release();
  t.same(await texts('.status, time'), ['stale', `written ${time.toISOString().slice(0, 19).replace('T', ' ')} UTC`]);
  t.match(await texts('.caveat:not([hidden])'), [/^This page is stale: it shows the run as it was 3\d minutes ago/]);
  await show(dir);
  t.match(await texts('.status, .progress, .caveat'), ['died', /^Last in stage train/, /^This run has died/]);
});

t.test("a killed run's page counts the steps that its summary missed, and says what can be resumed", async (t) => {
  const progress = { stage: 'train', activity: 'evaluation before training', finished: 7, total: 7 };
  const summary = { status: 'running', steps: 0, optimizer_updates: 0, planned_steps: 500, progress };
  const stages = { train: { lines: stepsOf(52, { optimizer_updates: 2, step_seconds: 0.5 }) } };
  const dir = await write('behind', stages, { config: { grpo: { max_num_steps: 500 } }, summary });
  await show(dir);
  const expected = [/^died 52 of 500 steps · 104 updates · 27/, 'Last in stage train: training, 52 of 500', 'It has no checkpoint'];
  t.match(await texts('.run p'), expected);
  mkdirSync(join(dir, 'checkpoints/step-50'), { recursive: true });
  await show(dir);
  t.match(await texts('.run .caveat'), ['goes on from its last checkpoint, of step 50.']);
});

t.test('in a window 390 pixels wide, nothing is squeezed or runs off the page', async (t) => {
  const screenshot = imageFromRgb(128, 256, new Uint8Array(128 * 256 * 3));
  const long = 'a_long.name/without_any_space'.repeat(3);
  const all = (reward) => range(4).map((index) => episodeOf(long + index, reward, { template: long + (index % 2), screenshot }));
  const options = (lr) => ({ config: { optimizer: { lr } }, summary: { paper_differences: [{ key: long, value: long, expected: 1 }] } });
  const stages = { train: { lines: stepsOf(2), before: all(0), after: all(1) } };
  await page.setViewport({ width: 390, height: 800 });
  await show(await write('narrow', stages, options(1)), await write('narrow-2', stages, options(2)));
  await page.$$eval('details', (found) => found.forEach((details) => (details.open = true)));
  const boxes = (selector) => page.$$eval(selector, (found) => found.map((element) => element.getBoundingClientRect().toJSON()));
  const overflowing = await page.$$eval('html, .scroll', (found) => found.filter((box) => box.scrollWidth > box.clientWidth).length);
  t.equal(overflowing, 0, 'neither the page nor a table scrolls sideways');
  t.same((await boxes('.figure')).filter(({ height }) => height > 24), [], 'a figure and its interval stay on one line');
  t.same((await boxes('.screen img')).map(({ width, height }) => [width, height]), [[260, 520], [260, 520]]);
  t.same((await boxes('.instruction, .reply, .stacks td')).filter(({ width }) => width < 300), []);
  t.equal(await page.$eval('#result td:nth-child(4)', (cell) => globalThis.getComputedStyle(cell, '::before').content), '"after"');
  t.same(trouble, [], 'no page had an error');
});
