import type { Random } from '../../../core/random.js';
import type { Action } from '../../../core/train/types.js';
import { expertAction, tapFor } from './expert.js';
import { instructionFor, isMet, type Goal } from './goals.js';
import { APP_NAMES, LANGUAGES, MESSAGES, phrase } from './lexicon.js';
import { appOf, VISIBLE_ROWS, type Phone } from './phone.js';
import { drawPracticeApp, verbsOf } from './practice.js';
import { drawScene } from './scene.js';

/** How many drills share a screen. They come one after another, so the model reads the picture once for all of them. */
export const DRILLS_PER_SCREEN = 8;

/** A question that one action answers. */
export interface Drill {
  readonly instruction: string;
  readonly answer: Action;
}

function launchDrills(phone: Phone, random: Random): Drill[] {
  return phone.apps.map(({ design }) => ({
    instruction: phrase('launch', phone.language, { item: APP_NAMES[design.id][phone.language] }),
    answer: tapFor(phone, { do: 'launch', app: design.id }, random)!,
  }));
}

function readDrills(phone: Phone): Drill[] {
  const rows = appOf(phone, phone.front)!.items.slice(0, VISIBLE_ROWS);
  return rows.map((item, index) => ({
    instruction: phrase('read', phone.language, { item: String(index + 1) }),
    answer: { type: 'type', text: item.name },
  }));
}

/** The first step of a task on each item, whether it is in view or not. */
function findDrills(phone: Phone, random: Random): Drill[] {
  const { design, items } = appOf(phone, phone.front)!;
  return items.map((item) => {
    const text = random.pick(MESSAGES)[phone.language];
    const goals = verbsOf(design).map((verb): Goal => ({ verb, app: design.id, item: item.name, text }));
    const unmet = goals.filter((goal) => !isMet(phone, goal));
    const goal = random.pick(unmet);
    return { instruction: instructionFor(phone, [goal]), answer: expertAction(phone, [goal], random) };
  });
}

/** A home screen or a made-up app's list, and its drills. `reading` is the share of a list's drills that ask for the word in a row. */
export function drawDrills(reading: number, random: Random): { readonly phone: Phone; readonly drills: readonly Drill[] } {
  const extra = drawPracticeApp(random);
  const { phone } = drawScene({ split: 'train', language: random.pick(LANGUAGES), wishes: [], start: 'home', scroll: false, extra }, random);
  if (random.next() < 0.08) return { phone, drills: launchDrills(phone, random) };
  phone.front = extra.design.id;
  const reads = random.shuffled(readDrills(phone)).slice(0, Math.round(reading * DRILLS_PER_SCREEN));
  const finds = [...random.shuffled(findDrills(phone, random)), ...random.shuffled(findDrills(phone, random))];
  return { phone, drills: [...reads, ...finds].slice(0, DRILLS_PER_SCREEN) };
}
