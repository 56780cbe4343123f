import type { Random } from '../../../core/random.js';
import type { Action } from '../../../core/train/types.js';
import { expertAction, tapFor } from './expert.js';
import { instructionFor, isMet, type Goal } from './goals.js';
import { APP_NAMES, LANGUAGES, MESSAGES, phrase } from './lexicon.js';
import { appOf, VISIBLE_ROWS, type App, type Phone } from './phone.js';
import { drawPracticeApp, verbsOf } from './practice.js';
import { drawScene } from './scene.js';

/** How many drills share a screen. They come one after another, so the model reads the picture once for all of them. */
export const DRILLS_PER_SCREEN = 8;
const HOME_SHARE = 0.1;

/** A question that one action answers. */
export interface Drill {
  readonly instruction: string;
  readonly answer: Action;
  /** A flash card shows only the first cell of this row of the screen. */
  readonly cardRow?: number;
}

export type DrillSettings = {
  /** The share of a list's drills that ask for the word in a row. */
  readonly reading: number;
  /** A list shows at most this many words, and its other rows are empty. Null: all. */
  readonly words: number | null;
  readonly cards: boolean;
};

function launchDrills(phone: Phone, random: Random): Drill[] {
  return phone.apps.map(({ design }) => ({
    instruction: phrase('launch', phone.language, { item: APP_NAMES[design.id][phone.language] }),
    answer: tapFor(phone, { do: 'launch', app: design.id }, random)!,
  }));
}

function readDrills(phone: Phone, cards: boolean): Drill[] {
  const rows = appOf(phone, phone.front)!.items.slice(0, VISIBLE_ROWS);
  return rows.flatMap((item, index) => {
    if (item.name === '') return [];
    const instruction = phrase(cards ? 'card' : 'read', phone.language, { item: String(index + 1) });
    return [{ instruction, answer: { type: 'type', text: item.name }, cardRow: cards ? index + 1 : undefined }];
  });
}

/** The first step of a task on each item, whether it is in view or not. */
function findDrills(phone: Phone, random: Random): Drill[] {
  const { design, items } = appOf(phone, phone.front)!;
  return items.filter((item) => item.name !== '').map((item) => {
    const text = random.pick(MESSAGES)[phone.language];
    const goals = verbsOf(design).map((verb): Goal => ({ verb, app: design.id, item: item.name, text }));
    const unmet = goals.filter((goal) => !isMet(phone, goal));
    const goal = random.pick(unmet);
    return { instruction: instructionFor(phone, [goal]), answer: expertAction(phone, [goal], random) };
  });
}

/** Leaves 1 to `most` words, on rows drawn evenly from the whole screen. */
function thinOut(app: App, most: number, random: Random): void {
  const kept = app.items.slice(0, 1 + random.int(most));
  const empty = app.items.at(-1)!;
  app.items = random.shuffled(Array.from({ length: VISIBLE_ROWS }, (_, index) => kept[index] ?? { ...empty, name: '' }));
}

/** A home screen or a made-up app's list, and its drills. */
export function drawDrills(settings: DrillSettings, random: Random): { readonly phone: Phone; readonly drills: readonly Drill[] } {
  const extra = drawPracticeApp(random);
  const { phone } = drawScene({ split: 'train', language: random.pick(LANGUAGES), wishes: [], start: 'home', scroll: false, extra }, random);
  if (!settings.cards && random.next() < HOME_SHARE) return { phone, drills: launchDrills(phone, random) };
  phone.front = extra.design.id;
  if (settings.words !== null) thinOut(appOf(phone, phone.front)!, settings.words, random);

  const reads = random.shuffled(readDrills(phone, settings.cards));
  const drills = reads.slice(0, Math.round(settings.reading * DRILLS_PER_SCREEN));
  while (drills.length < DRILLS_PER_SCREEN) drills.push(...(settings.cards ? reads : random.shuffled(findDrills(phone, random))));
  return { phone, drills: drills.slice(0, DRILLS_PER_SCREEN) };
}
