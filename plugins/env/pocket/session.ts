import difference from 'lodash/difference.js';
import isEqual from 'lodash/isEqual.js';
import { Random, type Action, type EnvSession, type Image, type Observation, type Task } from 'recipe-rl';
import { imageFromRgb } from 'recipe-rl/env';
import { disturb, withWallpaper } from './disturbances.js';
import { drawDrills, type Drill, type DrillScreen } from './drills.js';
import { expertAction } from './expert.js';
import { changes, instructionFor, judge, TEMPLATES } from './goals.js';
import { crop } from './painter.js';
import type { Phone } from './phone.js';
import { drawPractice } from './practice.js';
import type { Scene } from './scene.js';
import { drawTemplate, fromElsewhere, randomOf, type TaskData } from './tasks.js';
import { act, commandAt } from './touch.js';
import { CELL } from './view.js';

export type Camera = (phone: Phone) => Promise<Image>;

/** The start of any task but a drill. */
export function sceneOf(task: Task): Scene {
  const data = task.data as TaskData;
  if (data.kind === 'practice') return drawPractice(randomOf(data), data.gestures);
  const template = TEMPLATES.find(({ name }) => name === task.template);
  if (data.kind !== 'template' || !template) throw new Error(`pocket has no template ${task.template} (task ${task.id})`);
  return drawTemplate(data.switchesApp ? fromElsewhere(template) : template, data.split, randomOf(data));
}

async function openScene(task: Task, camera: Camera): Promise<EnvSession> {
  const { phone, goals } = sceneOf(task);
  const start = JSON.parse(JSON.stringify(phone)) as Phone;
  const excused: string[] = [];
  let instruction = instructionFor(start, goals);
  let wallpaper: Image | undefined;
  const observe = async (): Promise<Observation> => {
    const screenshot = await camera(phone);
    return { instruction, screenshot: wallpaper ? withWallpaper(screenshot, wallpaper) : screenshot };
  };
  return {
    first: await observe(),
    async step(action) {
      act(phone, action);
      return { observation: await observe(), over: false };
    },
    disturb(disturbance, random) {
      const before = changes(start, phone);
      if (disturbance.type === 'wallpaper') wallpaper = disturbance.image;
      else disturb(phone, goals, disturbance, random);
      if (disturbance.type === 'skip_setup') instruction = instructionFor(phone, goals);
      excused.push(...difference(changes(start, phone), before));
      return observe();
    },
    verdict: async () => judge(start, phone, goals, excused),
    expert: async () => expertAction(phone, goals, new Random('pocket', 'expert', task.id, phone.clock)),
  };
}

function answers(phone: Phone, { answer }: Drill, action: Action): boolean {
  if (answer.type === 'tap' && action.type === 'tap') return isEqual(commandAt(phone, answer.point), commandAt(phone, action.point));
  if (answer.type === 'swipe' && action.type === 'swipe') return answer.from[1] > answer.to[1] === action.from[1] > action.to[1];
  return isEqual(answer, action);
}

function card(screen: Image, row: number): Image {
  return imageFromRgb(CELL, CELL, crop(screen, { x: 0, y: row * CELL, width: CELL, height: CELL }));
}

/** Opens sessions. It remembers the last screen of drills, since the drills that share one arrive together. */
export function sessionOpener(camera: Camera): (task: Task) => Promise<EnvSession> {
  let last: (DrillScreen & { readonly key: string; readonly screenshot: Promise<Image> }) | undefined;
  return async (task) => {
    const data = task.data as TaskData;
    if (data.kind !== 'drill') return openScene(task, camera);
    if (last?.key !== data.key) {
      const drawn = drawDrills(data.settings, randomOf(data));
      last = { ...drawn, key: data.key, screenshot: camera(drawn.phone) };
      last.screenshot.catch(() => (last = undefined));
    }
    const { phone, drills, screenshot } = last;
    const drill = drills[data.index]!;
    const screen = await screenshot;
    const observation = { instruction: drill.instruction, screenshot: drill.cardRow === undefined ? screen : card(screen, drill.cardRow) };
    let goal = false;
    return {
      first: observation,
      async step(action) {
        goal = answers(phone, drill, action);
        return { observation, over: true };
      },
      verdict: async () => ({ goal, progress: Number(goal), sideEffects: [] }),
      expert: async () => drill.answer,
    };
  };
}
