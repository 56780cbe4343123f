// Trains SmolLM2-135M on sums, here and in TRL's GRPOTrainer with equal settings, and draws both learning curves.
//   node bench/curve.js runs/curve curve.png
// The same command again goes on where it was stopped.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import mean from 'lodash/mean.js';
import range from 'lodash/range.js';
import zip from 'lodash/zip.js';
import sharp from 'sharp';
import { Random } from '#core/base/random.js';
import { root } from '../scripts/programs.js';
import { BenchError, outputOf } from './measure.js';
import { pythonWithPeers } from './speed/peers.js';

const SEEDS = [1, 2, 3];
const TEST_SIZE = 200;
const COLOURS = { recipe: '#1f66c1', TRL: '#d9730d' };
const [WIDTH, HEIGHT, MARGIN] = [720, 360, 48];
const FILES = join(root, 'bench', 'curve');

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** Gives the files of a seed's training prompts, in the order that both sides follow, and of the test prompts. */
function writeSums(dir, seed) {
  const row = (a, b) => {
    const prompt = [{ role: 'system', content: 'Be brief.' }, { role: 'user', content: `What is ${a} + ${b}?` }];
    return `${JSON.stringify({ prompt, answer: String(a + b) })}\n`;
  };
  const rows = new Random('sums').shuffled(range(10, 90).flatMap((a) => range(1, 10).map((b) => row(a, b))));
  const [train, test] = [join(dir, `train-${seed}.jsonl`), join(dir, 'test.jsonl')];
  writeFileSync(train, new Random('order', seed).shuffled(rows.slice(TEST_SIZE)).join(''));
  writeFileSync(test, rows.slice(0, TEST_SIZE).join(''));
  return [train, test];
}

/** Each side's reward at each step, and its held-out success. One evaluator, with one seed, plays the base and both adapters. */
function trainBoth(dir, seed, python) {
  const [train, test] = writeSums(dir, seed);
  const options = { env: { ...process.env, RECIPE_PYTHON: python, OMP_NUM_THREADS: '1' } };
  const evaluationsOf = (name, ...overrides) => {
    const paths = Object.entries({ 'env.train_file': train, 'env.test_file': test, 'run.dir': join(dir, name) });
    const given = [...paths.map(([key, path]) => `${key}='${path}'`), `seed=${seed}`, 'backend.threads=1', ...overrides];
    const summary = join(dir, name, 'summary.json');
    const run = (...args) => outputOf(process.execPath, [join(root, 'dist', 'bin', 'recipe.js'), 'run', ...args], options);
    if (!existsSync(summary)) run(join(FILES, 'sums.yaml'), ...given);
    else if (readJson(summary).status !== 'completed') run('--resume', join(dir, name));
    return readJson(summary).eval;
  };
  const { before, after } = evaluationsOf(`recipe-${seed}`);
  const steps = readFileSync(join(dir, `recipe-${seed}`, 'metrics.jsonl'), 'utf8').trim().split('\n');

  const peer = join(dir, `trl-${seed}`);
  if (!existsSync(join(peer, 'rewards.json'))) outputOf(python, ['-B', join(FILES, 'peer.py'), String(seed), train, peer], options);
  const adapter = `lora.restore_from='${join(peer, 'adapter')}'`;
  const theirs = evaluationsOf(`trl-${seed}-test`, adapter, 'grpo.max_num_steps=0', 'grpo.val_at_start=false').after;
  return {
    recipe: { rewards: steps.map((line) => JSON.parse(line).reward_mean), before: before.success_rate, after: after.success_rate },
    TRL: { rewards: readJson(join(peer, 'rewards.json')), before: before.success_rate, after: theirs.success_rate },
  };
}

/** Each seed thinly, under the mean of the seeds. */
function picture(seeds) {
  const steps = seeds[0].recipe.rewards.length;
  const x = (step) => MARGIN + ((step - 1) / (steps - 1)) * (WIDTH - 1.5 * MARGIN);
  const y = (share) => HEIGHT - MARGIN - share * (HEIGHT - 2 * MARGIN);
  const points = (rewards) => rewards.map((share, at) => `${x(at + 1)},${y(share)}`).join(' ');
  const line = (rewards, style) => `<polyline fill="none" ${style} points="${points(rewards)}"/>`;
  const text = (left, top, words, style = '') => `<text x="${left}" y="${top}" ${style}>${words}</text>`;
  const parts = [
    '<rect width="100%" height="100%" fill="white"/>',
    text(MARGIN, 28, `Share of right answers in training: ${seeds.length} seeds, and their mean`),
    text(WIDTH / 2, HEIGHT - 8, 'step', 'text-anchor="middle"'),
    ...range(5, steps + 1, 5).map((step) => text(x(step), y(0) + 18, step, 'text-anchor="middle"')),
    ...range(0, 101, 25).flatMap((percent) => [
      line(Array(steps).fill(percent / 100), 'stroke="#ddd"'),
      text(MARGIN - 6, y(percent / 100) + 4, `${percent}%`, 'text-anchor="end"'),
    ]),
    ...Object.entries(COLOURS).flatMap(([side, colour], index) => {
      const curves = seeds.map((seed) => seed[side].rewards);
      return [
        ...curves.map((curve) => line(curve, `stroke="${colour}" opacity="0.25"`)),
        line(zip(...curves).map(mean), `stroke="${colour}" stroke-width="3"`),
        text(WIDTH - 150 + 70 * index, 28, side, `fill="${colour}" font-weight="bold"`),
      ];
    }),
  ];
  return `<svg width="${WIDTH}" height="${HEIGHT}" font-family="sans-serif" font-size="13">${parts.join('')}</svg>`;
}

async function main([folder, file]) {
  if (!file) throw new BenchError('usage: node bench/curve.js <folder for the runs> <picture.png>');
  mkdirSync(folder, { recursive: true });
  const python = pythonWithPeers();
  const seeds = SEEDS.map((seed) => trainBoth(resolve(folder), seed, python));
  await sharp(Buffer.from(picture(seeds)), { density: 144 }).png({ palette: true }).toFile(file);

  const percent = (share) => (100 * share).toFixed(1);
  console.log('| | before, mean | after, by seed | after, mean | gain, in points |\n| --- | --- | --- | --- | --- |');
  for (const side of Object.keys(COLOURS)) {
    const [before, after] = ['before', 'after'].map((when) => seeds.map((seed) => seed[side][when]));
    const cells = [`${percent(mean(before))}%`, after.map(percent).join(', '), `${percent(mean(after))}%`];
    console.log(`| ${side} | ${cells.join(' | ')} | ${percent(mean(after) - mean(before))} |`);
  }
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(error instanceof BenchError ? error.message : error);
  process.exitCode = 1;
});
