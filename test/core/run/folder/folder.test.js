import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { decodeImage, imageFromRgb } from '#core/model/images/image.js';
import { lockedRevision, LockFile } from '#core/recipe/lock-file.js';
import { checkpointsOf, saveCheckpoint, sourceOf } from '#core/run/checkpoints/checkpoint.js';
import { EpisodeStore } from '#core/run/folder/episodes.js';
import { givenDestination, timestampedDestination } from '#core/run/folder/layout.js';
import { changesIn } from '#core/run/stage/provenance.js';
import { readJsonLines } from '../../../support/counter-recipe.js';
import { fakePolicy, taskOf } from '../../../support/fake-trainer.js';
import { fileFor, picture } from '../../../support/picture.js';

t.test('two runs never share a folder', async (t) => {
  const root = t.testdir({ file: '', sweep: { 'sweep.json': '' } });
  const [first, second] = [givenDestination(join(root, 'run')), givenDestination(join(root, 'run'))];
  first.claim();
  t.throws(() => second.claim(), { exitCode: 2, message: /holds another run/ });
  const stamped = timestampedDestination(root, 'name');
  t.equal(`${stamped.claim().dir}-2`, stamped.claim().dir);
  t.throws(() => givenDestination(join(root, 'file/run')), { exitCode: 2, message: /file is a file/ });
  t.throws(() => givenDestination(join(root, 'sweep')), { exitCode: 2, message: /holds a sweep/ });
});

t.test('a checkpoint is whole or absent, and the last is the one with the highest step', async (t) => {
  const dir = t.testdir();
  const lastCheckpoint = () => checkpointsOf(dir).at(-1);
  const save = (step, then) =>
    saveCheckpoint(dir, { stage: 'train', step, stage_step: step }, { name: 'org/model', revision: 'abc' }, async (folder) => {
      writeFileSync(join(folder, 'adapter_config.json'), '{}');
      then?.();
    });
  await save(9);
  await save(10, () => t.equal(lastCheckpoint().record.step, 9, 'not seen while it is written'));
  await t.rejects(save(11, () => mkdirSync(join(dir, 'no/such'))), { code: 'ENOENT' });
  t.same(readdirSync(join(dir, 'checkpoints')), ['step-10', 'step-9']);
  t.same(sourceOf(lastCheckpoint()), { name: 'org/model', revision: 'abc', adapterDir: join(dir, 'checkpoints/step-10') });
});

t.test("a lock file pins a hub model's commit", async (t) => {
  const dir = t.testdir();
  const lock = new LockFile(dir, { name: 'mine', lockable: { recipe: 1 }, composition: { paperScale() {} } });
  lock.addStage('train', { model: { name: 'org/model', revision: '1234567' } });
  const file = join(dir, 'recipe.lock.yaml');
  t.strictSame([lockedRevision(file, 'org/model'), lockedRevision(file, 'org/other')], ['1234567', undefined]);
});

t.test('a stage that goes on in another precision is told so', async (t) => {
  const lock = new LockFile(t.testdir(), { name: 'mine', lockable: { recipe: 1 }, composition: { paperScale() {} } });
  const inType = (precision) => {
    const facts = { model: { name: 'org/model' }, tasks: { train: {}, test: {} }, precision };
    return changesIn(facts, lock.addStage('train', facts) ?? facts);
  };
  t.strictSame([undefined, 'bfloat16', 'bfloat16', 'float32'].map(inType), [[], [], [], ['the model computes in float32, not bfloat16']]);
});

t.test('a screenshot is stored once, and stands in the prompt as a note', async (t) => {
  const dir = t.testdir();
  const screenshot = imageFromRgb(2, 1, Uint8Array.of(255, 0, 0, 0, 0, 255));
  const turn = {
    observation: { instruction: 'look', screenshot },
    prompt: { tokens: [...Buffer.from('see ____ now')], images: [{ start: 4, length: 4 }] },
    reply: { tokens: [1], text: 'hm', finish: 'end' },
  };
  const episode = { task: taskOf('a'), ending: 'env_error', error: 'gone', turns: [turn, turn] };
  await new EpisodeStore(dir).write('step-1', [episode, episode], fakePolicy().chat);

  const [{ reward, turns }] = readJsonLines(dir, 'episodes/step-1.jsonl');
  t.strictSame([reward, turns[0].prompt, turns[0].action], [null, 'see [image: 4 tokens] now', null]);
  t.equal(readdirSync(join(dir, 'episodes/screenshots')).length, 1);
  t.strictSame((await decodeImage(readFileSync(join(dir, 'episodes', turns[1].screenshot)))).rgb, screenshot.rgb);
});

t.test('a screenshot that came as a file is stored as that file, and is still there when the run goes on', async (t) => {
  const dir = t.testdir();
  const jpeg = await fileFor(picture(20, 30), 'jpeg');
  const turn = { observation: { screenshot: await decodeImage(jpeg) }, prompt: { tokens: [], images: [] }, reply: { tokens: [] } };
  await new EpisodeStore(dir).write('step-1', [{ task: taskOf('a'), turns: [turn] }], fakePolicy().chat);
  const path = `screenshots/${turn.observation.screenshot.hash}.jpeg`;
  t.equal(readJsonLines(dir, 'episodes/step-1.jsonl')[0].turns[0].screenshot, path);
  t.ok(new EpisodeStore(dir).limit.has(path));
  t.ok(jpeg.equals(readFileSync(join(dir, 'episodes', path))));
});
