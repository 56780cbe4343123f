import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { decodeImage, encodePng, imageFromRgb } from '#core/model/images/image.js';
import { withPixels } from '#core/model/images/patches.js';
import plugin from '#plugins/reward/function/index.js';
import { sharedNodeOptions } from '#plugins/reward/function/node-options.js';
import { optionsOf } from '../../support/plugin-options.js';

const dir = t.testdir({
  'reward.mjs': `import { execFileSync } from 'node:child_process';
    import { setTimeout as sleep } from 'node:timers/promises';
    let [calls, open, most] = [0, 0, 0];
    const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    let gate;
    const cases = {
      computes: () => (block(400), ++calls),
      async together() { await (gate ??= sleep(100)); block(200); await 0; block(200); return ++calls; },
      async patient() { for (let turn = 0; turn < 8; turn++) await sleep(1); return 0; },
      async spins() { for (;;) await 0; },
      tells() { process.env.JUDGE_API_KEY = 'sk-' + '9f8e7d6c5b4a'; throw new Error('refused ' + process.env.JUDGE_API_KEY); },
      given: ({ reply, answers, row }) => reply.length / answers.length / row.level,
      yes: () => true,
      whole: () => ({ value: 0.2, success: true, terms: { style: 1 } }),
      labels: () => ({ value: 1, terms: { kind: 'good' } }),
      quoted: () => ({ value: 0, success: 'false' }),
      forgets() {},
      count: () => ++calls,
      async judge() { most = Math.max(most, ++open); await sleep(20); open--; return most; },
      hangs: () => new Promise(() => {}),
      async loops() { await sleep(5); for (;;); },
      waits: () => execFileSync(process.execPath, ['-e', 'setInterval(() => {}, 1000)']),
      exits: () => process.exit(5),
      strays() { Promise.reject(new Error('the log is down')); return sleep(5, 1); },
      sees: ({ episode: { turns: [{ observation, prompt }] } }) => observation.screenshot.rgb[4] + prompt.images[0].patches.pixels[1],
    };
    export const byCase = (given) => cases[given.row.name](given);`,
  'edited.mjs': 'export const byCase = () => process.exit();',
  'broken.mjs': 'export default (',
  'quits.mjs': 'process.exit(4);',
});

async function started(t, options) {
  const reward = plugin.create(optionsOf(plugin, { file: join(dir, 'reward.mjs'), name: 'byCase', ...options }), { key: 'reward' });
  t.teardown(() => reward.dispose());
  await reward.start();
  const warnings = [];
  const score = (name, turn) =>
    reward.score(
      { task: { data: { name, level: 3 } }, turns: [{ reply: { text: 'abc' }, ...turn }] },
      { facts: { answers: ['a', 'b'] } },
      { warn: (_, message) => warnings.push(message) },
    );
  const outcome = (name) => score(name).then(({ value }) => value, ({ message }) => message.replace(/.*\.mjs /, ''));
  return { score, warnings, outcomes: (...names) => Promise.all(names.map(outcome)) };
}

t.jobs = 4;

t.test('what it is given, and what it may return', async (t) => {
  const { score, outcomes, warnings } = await started(t, { success_from: 0.6 });
  t.hasStrict(await score('given'), { value: 0.5, success: false });
  t.hasStrict(await score('yes'), { value: 1, success: true });
  t.strictSame(await score('whole'), { value: 0.2, success: true, terms: { style: 1 } });
  t.match(await outcomes('forgets', 'labels', 'quoted'), [/returned undefined/, /terms must be/, /success must be true or false/]);
  t.same(await outcomes('count', 'strays', 'count'), [1, 1, 2], 'its state is kept, also after an error that nothing caught');
  t.match(warnings, [/nothing caught.*the log is down/]);

  t.same(await outcomes('tells'), ['refused ***'], 'a secret that only its process knows');

  const screenshot = await decodeImage(await encodePng(imageFromRgb(2, 2, Uint8Array.from({ length: 12 }, (_, at) => 10 * at))));
  const source = { image: screenshot, sizes: [], resampling: 'bicubic', left: 0, top: 0, patch: 2, merge: 1 };
  const patches = withPixels({ hash: screenshot.hash, rows: 1, columns: 1, source });
  t.hasStrict(await score('sees', { observation: { screenshot }, prompt: { images: [{ patches }] } }), { value: 40 + 30, success: true });
});

t.test('a module that cannot be used', async (t) => {
  await t.rejects(started(t, { name: 'default' }), /no function named default\n {2}set reward.name to one of: byCase/);
  await t.rejects(started(t, { file: join(dir, 'broken.mjs') }), { exitCode: 2, message: /broken.mjs cannot be loaded/ });
  await t.rejects(started(t, { file: join(dir, 'quits.mjs') }), /quits.mjs cannot be loaded: it ended its process with exit code 4/);
  await t.rejects(started(t, { file: join(dir, 'gone.mjs') }), /reward.file names .*gone.mjs, which does not exist/);
  const { outcomes } = await started(t, { file: join(dir, 'edited.mjs') });
  appendFileSync(join(dir, 'edited.mjs'), '\n');
  t.match([await outcomes('any'), await outcomes('any')], [[/exit code 0/], [/has changed during the run/]]);
});

t.test('calls wait for their turn, at no cost to their time', async (t) => {
  const { outcomes } = await started(t, { concurrency: 3, timeout: 1 });
  t.same((await outcomes(...Array(6).fill('judge'))).at(-1), 3);
  t.same(await outcomes('hangs', 'hangs', 'hangs', 'yes'), [...Array(3).fill('did not answer within 1 s'), 1]);
});

t.test("a call is not charged for others' computing, and is made once", async (t) => {
  const counts = Array.from({ length: 7 }, (_, at) => at + 1);
  const outcomesOf = async (...names) => {
    const { outcomes, warnings } = await started(t, { timeout: 1 });
    return [...(await outcomes(...names)), ...warnings];
  };
  const [synchronous, afterAwait] = await Promise.all([
    outcomesOf('patient', ...Array(7).fill('computes')),
    outcomesOf(...Array(7).fill('together')),
  ]);
  t.same(synchronous, [0, ...counts]);
  t.same(afterAwait, counts);
});

t.test('an endless chain of promises is ended', async (t) => {
  const { outcomes } = await started(t, { timeout: 0.5 });
  t.same(await outcomes('yes', 'spins'), [1, 'did not answer within 0.5 s']);
});

t.test("which of Node's options reach the function", async (t) => {
  const shared = ['--import', 'tsx', '-r', './a.cjs', '--loader=./b.mjs', '-C', 'dev', '--experimental_strip_types', '--preserve-symlinks'];
  t.same(sharedNodeOptions(['--inspect-port', '9230', ...shared, '--input-type=module', '-e', 'run()', '--watch']), shared);
});

t.test('a call that is late keeps its place', async (t) => {
  const { outcomes } = await started(t, { concurrency: 3, timeout: 1 });
  t.same(await outcomes('count', 'hangs'), [1, 'did not answer within 1 s']);
  t.same((await outcomes('judge', 'judge', 'judge', 'judge', 'count')).slice(-2), [2, 2]);
});

t.test('a call that blocks or ends its process loses only its own episode', async (t) => {
  const { outcomes, warnings } = await started(t, { timeout: 0.5 });
  t.match(await outcomes('judge', 'exits', 'yes'), [1, 'ended its process with exit code 5', 1]);
  t.same([await outcomes('loops'), await outcomes('waits')].flat(), Array(2).fill('did not answer within 0.5 s'));
  t.same(await outcomes('yes'), [1]);
  t.match(warnings[0], /loaded again in a new process/);
});
