// Draws one test episode of a run before and after its last stage: each screenshot, and under it the reply.
//   node scripts/episode-picture.js runs/grpo recipes/mobilegym-sim2real/episode.png [task id]
// Without an id it takes the longest of the kept episodes that failed before and succeeded after, and prints its id.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import escape from 'lodash/escape.js';
import maxBy from 'lodash/maxBy.js';
import sharp from 'sharp';
import { episodeKey } from '#core/run/folder/episode-choice.js';

const [WIDTH, LINE, GAP] = [240, 32, 12];
/** Of the font, in pixels. */
const [SIZE, CHARACTER] = [18, 11];

function read(file) {
  if (!existsSync(file)) throw new Error(`${file} does not exist; name the folder of a run that was evaluated before and after`);
  return readFileSync(file, 'utf8');
}

function choosePair(dir, id) {
  const { name, eval: made } = JSON.parse(read(join(dir, 'summary.json'))).stages.at(-1);
  const fileOf = (stage, when) => join(dir, 'episodes', `eval-${encodeURIComponent(stage)}-${when}.jsonl`);
  const episodes = (stage, when) => read(fileOf(stage, when)).trim().split('\n').map((line) => JSON.parse(line));
  const origin = existsSync(fileOf(name, 'before')) ? name : (made.before?.measured_in ?? name);
  const earlier = new Map(episodes(origin, 'before').map((episode) => [episodeKey(episode.task.id, episode), episode]));
  const pairs = episodes(name, 'after').map((after) => ({ before: earlier.get(episodeKey(after.task.id, after)), after }));
  const shown = pairs.filter((pair) => Object.values(pair).every((episode) => episode?.turns[0]?.screenshot));
  const isWanted = ({ before, after }) => (id ? after.task.id === id : after.reward?.success && before.reward?.success === false);
  const pair = maxBy(shown.filter(isWanted), ({ after }) => after.turns.length);
  if (!pair) throw new Error(`of the episodes with screenshots that ${dir} keeps, none ${id ? `is of task ${id}` : 'was gained'}`);
  return pair;
}

/** What does not fit into `width` is cut off. */
function caption(text, left, top, width) {
  const line = escape(text.replace(/[\s\p{C}]+/gu, ' '));
  const svg = `<svg width="${width}" height="${LINE}"><text y="22" font-size="${SIZE}" font-family="monospace">${line}</text></svg>`;
  return { input: Buffer.from(svg), left, top };
}

async function main([dir, file, id]) {
  if (!file) throw new Error('usage: node scripts/episode-picture.js <run dir> <picture.png> [task id]');
  const pair = choosePair(dir, id);
  const { instruction } = pair.after.turns[0];
  const columns = Math.max(pair.before.turns.length, pair.after.turns.length);
  const width = Math.max(columns * (WIDTH + GAP) - GAP, instruction.length * CHARACTER);
  const layers = [caption(instruction, GAP, 0, width)];
  let top = LINE;
  for (const [when, { turns, reward }] of Object.entries(pair)) {
    layers.push(caption(`${when}: ${reward?.success ? 'success' : 'failure'}`, GAP, top, width));
    let height = 0;
    for (const [index, { screenshot, reply }] of turns.entries()) {
      const { data, info } = await sharp(join(dir, 'episodes', screenshot)).resize(WIDTH).toBuffer({ resolveWithObject: true });
      const left = GAP + index * (WIDTH + GAP);
      layers.push({ input: data, left, top: top + LINE }, caption(`reply: ${reply}`, left, top + LINE + info.height, WIDTH));
      height = Math.max(height, info.height);
    }
    top += height + 2 * LINE + GAP;
  }
  const sheet = sharp({ create: { width: width + 2 * GAP, height: top, channels: 3, background: '#d0d0d0' } }).composite(layers);
  await sheet.png({ palette: true }).toFile(file);
  console.log(pair.after.task.id);
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 2;
});
