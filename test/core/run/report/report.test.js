import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { imageFromRgb } from '#core/model/images/image.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../../support/counter-recipe.js';
import { counterEnv, taskOf, wordsAgent } from '../../../support/fake-trainer.js';
import { startRecipe } from '../../../support/killed-run.js';
import { reportPage } from '../../../support/report-page.js';

const MARKUP = '</script><script>document.title="broken"</script><img src=x onerror="document.title=1"><!--';
const root = t.testdir();
const dirOf = (name) => join(root, name);

/** The counter env with a screen, on which the policy taps until it is done, once it has been trained. */
const plain = counterEnv();
const show = (observation) => {
  const pixels = Uint8Array.from({ length: 40 * 80 * 3 }, (_, index) => index * (1 + parseInt(observation.text)));
  return { ...observation, screenshot: imageFromRgb(40, 80, pixels) };
};
const reset = async (task) => {
  const session = await plain.reset(task);
  return {
    ...session,
    first: show(session.first),
    step: async (action) => ({ observation: show((await session.step(action)).observation) }),
  };
};
const tasks = async () => ({ train: [taskOf('train')], test: [taskOf(`a ${MARKUP}`, 1, { template: MARKUP }), taskOf('b', 0)] });
const parse = (reply) => (reply === 'done' ? { type: 'done' } : { type: 'tap', point: [0.25, 0.75] });
let reportedEarly = false;
const plugins = [
  counterPlugins({ reset, tasks })[0],
  definePlugin({ slot: 'agent', name: 'words', schema: {}, create: () => ({ ...wordsAgent, parse }) }),
  definePlugin({ slot: 'corruption', name: 'fog', schema: {}, create: () => ({ observes: [], wrap: async (session) => session }) }),
  definePlugin({
    slot: 'sampler',
    name: 'scripted',
    schema: {},
    create() {
      let trained = false;
      const textOf = (prompt) => (trained && /0\/1[^/]*$/.test(prompt) ? MARKUP : 'done');
      return {
        weightsChanged() {
          trained = true;
          reportedEarly ||= existsSync(join(dirOf('first'), 'report.html'));
        },
        generate: async ({ chat }, requests) =>
          requests.map(({ prompt }) => ({
            text: textOf(chat.decode(prompt.tokens)),
            tokens: chat.reply('tap'),
            logprobs: [],
            finish: 'end',
          })),
      };
    },
  }),
];
const paper = { title: MARKUP, reports: { success_rate: { before: 0.094, after: 0.222 } }, sources: { seed: { paper: 7 } } };
const file = writeCounterRecipe(root, { paper, sampler: 'scripted', corruption: ['fog'], data: { corruption: { draw: 'rollout' } } });
await run(file, [`run.dir='${dirOf('first')}'`], { plugins });
await run(file, [`run.dir='${dirOf('second')}'`, 'grpo.max_num_steps=3'], { plugins });

const { page, open, texts, rows, reasons, trouble } = await reportPage(t);

t.test('a run writes its report as it goes, with its result beside the paper', async (t) => {
  await open(join(dirOf('first'), 'report.html'));
  t.ok(reportedEarly);
  t.same(await texts('.card b'), ['50.0%', '100.0%', '+50.0', '9.4% → 22.2%']);
  t.match(await texts('.card'), [/50.0% \[.*\] over tasks\[.*\] over templates4 test episodes/, /100.0% \[/, /2 gained, 0 lost; within/]);
  t.same(
    [await texts('.caveat'), await texts('#departures td')],
    [['Not a reproduction: the paper differs in 1 setting.'], ['seed', '42', '7']],
  );
  t.same((await texts('#tasks td:first-child')).slice(0, 4), ['clean', 'fog', MARKUP, 'count']);
  t.same(await texts('#endings .bar + .note'), ['done 100%', 'done 100%']);

  const heights = await page.$eval('[aria-label=Success] .raw', (path) =>
    path
      .getAttribute('d')
      .match(/(?<= )[\d.]+/g)
      .map(Number),
  );
  const rates = readJsonLines(dirOf('first'), 'metrics.jsonl').map((line) => line.success_rate);
  t.same(
    [rates, heights],
    [
      [0, 1],
      [158, 8],
    ],
    'the curve runs from the bottom of its chart to the top',
  );
});

t.test('the viewer steps through a task before and after, and what a model or a page wrote stays text', async (t) => {
  t.same(await texts('.reply'), ['done', MARKUP]);
  t.same([await texts('.instruction'), (await reasons()).at(-2)], [[`a ${MARKUP}`], 'terms: done 1, goal 1, side_effects 0']);
  const place = await page.$eval('.action circle', (ring) => {
    const [mark, screen] = [ring, ring.closest('.screen').querySelector('img')].map((element) => element.getBoundingClientRect());
    return [(mark.x + mark.width / 2 - screen.x) / screen.width, (mark.y + mark.height / 2 - screen.y) / screen.height];
  });
  t.same(
    place.map((share) => share.toFixed(2)),
    ['0.25', '0.75'],
    'the tap is drawn where it fell',
  );

  const picture = () => page.$eval('article:last-child img', (image) => [image.naturalWidth, image.src]);
  const [width, first] = await picture();
  await page.click('.forward');
  t.same(
    [await texts('.reply'), await texts('.position')],
    [
      ['done', 'done'],
      ['Turn 1 of 1', 'Turn 2 of 2'],
    ],
  );
  t.ok(width === 40 && (await picture())[1] !== first);
  await page.keyboard.press('ArrowLeft');
  t.equal((await picture())[1], first);
  await page.select('#collection', 'training step 1');
  t.same([await texts('article h3'), (await reasons()).at(-1)], [['✗ Step 1 done, reward 0'], 'advantage: 0']);
  t.same([await page.title(), trouble], ['counter', []], 'no script ran, and nothing was fetched');
});

t.test('several runs are overlaid, with how their configs differ', async (t) => {
  const report = (...args) => startRecipe(['report', ...args], { cwd: root }).ended;
  t.match(await report('first', 'second'), { code: 0, stdout: /report\.html\n$/ });
  await open(join(root, 'report.html'));
  t.same(await rows('#configs'), [['grpo.max_num_steps', '2', '3']]);
  t.equal(new Set(await page.$$eval('[aria-label=Reward] g', (found) => found.map((group) => group.getAttribute('stroke')))).size, 2);
  t.same([await texts('#result td:first-child'), trouble], [['first', 'second', 'the paper'], []]);

  writeFileSync(join(root, 'mine.html'), 'mine');
  t.match(await report('first', '-o', 'mine.html'), { code: 2, stderr: /is not a report/ });
  t.equal(readFileSync(join(root, 'mine.html'), 'utf8'), 'mine');
  t.match(await report('absent'), { code: 2, stderr: /absent is not a run folder/ });
});
