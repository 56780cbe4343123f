import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import sharp from 'sharp';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';

const screen = (background) => sharp({ create: { width: 120, height: 200, channels: 3, background } }).png().toBuffer();
const episode = (id, success, screenshot, turns) => {
  const turn = { instruction: 'Press <b> & "go"\0', screenshot, reply: '</text>' };
  return JSON.stringify({ task: { id }, reward: { success }, turns: Array(turns).fill(turn) });
};
const file = (screenshot, successes) => successes.map((success, at) => episode(`task${at}`, success, screenshot, at + 1)).join('\n');

t.test('the picture is of the longest episode that was gained', async (t) => {
  const dir = t.testdir({
    'summary.json': JSON.stringify({ stages: [{ name: 'warm_start' }, { name: 'grpo' }] }),
    'episodes': {
      'eval-grpo-before.jsonl': file('red.png', [false, false, true, false]),
      'eval-grpo-after.jsonl': file('blue.png', [true, true, true, false]),
      'red.png': await screen('#f00'),
      'blue.png': await screen('#00f'),
    },
  });
  const picture = join(dir, 'picture.png');
  const script = (...args) => promisify(execFile)(process.execPath, [join(packageRoot, 'scripts/episode-picture.js'), ...args]);
  t.equal((await script(dir, picture)).stdout, 'task1\n');
  const { data, info } = await sharp(picture).removeAlpha().raw().toBuffer({ resolveWithObject: true });
  const colourAt = (x, y) => [...data.subarray(3 * (y * info.width + x)).subarray(0, 3)].map((value) => Math.round(value / 255));
  t.strictSame([colourAt(400, 200), colourAt(400, 700)], [[1, 0, 0], [0, 0, 1]], 'the second turn, before and after');

  t.equal((await script(dir, picture, 'task3')).stdout, 'task3\n');
  await t.rejects(script(dir, picture, 'task9'), { code: 2, stderr: /none is of task task9/ });
  await t.rejects(script(join(dir, 'episodes'), picture), { code: 2, stderr: /summary.json does not exist/ });
});
