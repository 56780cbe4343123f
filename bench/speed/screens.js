// The episodes of `vision_step`: screens that differ as a group's do, and the plugins that show them.
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import times from 'lodash/times.js';
import { Random } from 'recipe-rl';
import { decodeImage, encodePng } from 'recipe-rl/env';
import { Canvas } from '#plugins/corruption/shared/canvas.js';

const RECORDED = new URL('../../test/oracle/golden/phone/phone.png', import.meta.url);

/** A file for each task, rollout and turn. A task's rollouts share their first screen, and two of them each later one. */
export async function writeScreens(scratch, { prompts, rollouts, turns }, round) {
  const [dir, recorded, files] = [mkdtempSync(join(scratch, 'screens-')), await decodeImage(readFileSync(RECORDED)), new Map()];
  const fileOf = (...key) => {
    const file = join(dir, `${key.join('-')}.png`);
    files.set(file, key);
    return file;
  };
  const screens = prompts.map((_, task) => times(rollouts, (rollout) => times(turns, (turn) => fileOf(task, turn && rollout >> 1, turn))));
  for (const [file, key] of files) {
    const [canvas, random] = [new Canvas(recorded), new Random('screen', round, ...key)];
    canvas.fill({ x: random.int(900), y: random.int(2200), width: 180, height: 200 }, times(3, () => random.int(256)));
    writeFileSync(file, await encodePng(canvas.image()));
  }
  return screens;
}

/** `files`: its screens, a turn each. */
export async function screenSession(instruction, files) {
  let turn = 0;
  const observe = async () => ({ instruction, text: files[turn], screenshot: await decodeImage(readFileSync(files[turn])) });
  return {
    first: await observe(),
    async step() {
      turn = Math.min(turn + 1, files.length - 1);
      return { observation: await observe(), over: false };
    },
  };
}

/** Like MobileGym's agent, it shows the task, a line for each earlier turn, and the present screen alone. */
export const screenAgent = {
  observes: ['screenshot'],
  actions: ['noop'],
  maxScreenshots: 1,
  messages({ instruction, screenshot }, history) {
    const text = instruction + history.map((_, turn) => `\nStep ${turn + 1}: went back`).join('');
    return [{ role: 'user', content: [{ type: 'text', text }, { type: 'image', image: screenshot }] }];
  },
  parse: () => ({ type: 'noop' }),
  format: () => '',
};
