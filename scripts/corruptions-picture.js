// Writes docs/images/corruptions.png: the first screen of one pocket task, clean and under each corruption of da-grpo. Build first.
import { join } from 'node:path';
import sharp from 'sharp';
import { Random } from '#core/base/random.js';
import { encodePng } from '#core/model/images/image.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { root } from './programs.js';

const COLUMNS = 6;
const [WIDTH, HEIGHT, CAPTION, GAP] = [256, 512, 32, 12];
const AT_ONCE = ['accidental_touch', 'app_minimization'].flatMap((name) => [`${name}.probability=1`, `${name}.turns=[1]`]);

const overrides = [...AT_ONCE, 'verification.probability=1'].map((setting) => `corruption.${setting}`);
const { config } = await loadRecipe('da-grpo', overrides, { plugins: builtins });
const create = (slot, name, options) => builtins.find((plugin) => plugin.slot === slot && plugin.name === name).create(options);

async function panel(name, screenshot, index) {
  const [left, top] = [GAP + (index % COLUMNS) * (WIDTH + GAP), Math.floor(index / COLUMNS) * (CAPTION + HEIGHT + GAP)];
  const caption = `<svg width="${WIDTH}" height="${CAPTION}"><text y="24" font-size="20" font-family="monospace">${name}</text></svg>`;
  const screen = await sharp(await encodePng(screenshot)).resize(WIDTH, HEIGHT, { kernel: 'nearest' }).toBuffer();
  return [{ input: Buffer.from(caption), left, top }, { input: screen, left, top: top + CAPTION }];
}

const env = await create('env', 'pocket', config.env);
const panels = [];
try {
  await env.start();
  const task = (await env.tasks()).test.find(({ template }) => template === 'contacts.star');
  for (const [index, name] of ['clean', ...Object.keys(config.corruption)].entries()) {
    let session = await env.reset(task);
    if (name !== 'clean') session = await create('corruption', name, config.corruption[name]).wrap(session, new Random('picture', name));
    panels.push(...(await panel(name, session.first.screenshot, index)));
  }
} finally {
  await env.dispose();
}
const size = { width: GAP + COLUMNS * (WIDTH + GAP), height: Math.ceil(panels.length / 2 / COLUMNS) * (CAPTION + HEIGHT + GAP) };
const sheet = sharp({ create: { ...size, channels: 3, background: '#d0d0d0' } }).composite(panels);
await sheet.png({ compressionLevel: 9 }).toFile(join(root, 'docs/images/corruptions.png'));
