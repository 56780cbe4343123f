// One-step exercises that teach the base model to read a screen and find a word on it.
import { Random, type Action } from 'recipe-rl';
import { expertAction, tapFor } from './expert.js';
import { instructionFor, isMet, type Goal } from './goals.js';
import { LANGUAGES, MESSAGES, phrase, TOPICS, type Topic } from './lexicon.js';
import { appOf, VISIBLE_ROWS, type App, type Phone } from './phone.js';
import { drawPracticeApp, verbsOf } from './practice.js';
import { drawScene, parametersOf } from './scene.js';
import { ROWS } from './view.js';

/** How many drills share a screen. They come one after another, so the model reads the picture once for all of them. */
export const DRILLS_PER_SCREEN = 8;
const HOME_SHARE = 0.06;
const PAGE_SHARE = 0.35;
/** The order in which words join a small vocabulary. */
const FIRST_WORDS = new Random('pocket', 'vocabulary').shuffled(Object.values(TOPICS).flat());

/** A question that one action answers. */
export interface Drill {
  readonly instruction: string;
  readonly answer: Action;
  /** A flash card shows only the first cell of this row of the screen. */
  readonly cardRow?: number;
}

export interface DrillScreen {
  readonly phone: Phone;
  readonly drills: readonly Drill[];
}

export type DrillSettings = {
  /** The share of a list's drills that ask for the word in a row. */
  readonly reading: number;
  /** The share that name a word and ask for its height. */
  readonly locating: number;
  /** Lists draw on only this many entries of the lexicon. Cards draw on all. */
  readonly vocabulary: number;
  /** A list shows at most this many words, and its other rows are empty. Null: all. */
  readonly words: number | null;
  readonly cards: boolean;
};

/** The first step of a task in each app, which is to tap its icon. The rest of the task is only there to be read past. */
function launchDrills(phone: Phone, random: Random): Drill[] {
  return phone.apps.map(({ design }) => {
    const item = random.pick(parametersOf(random.pick(Object.keys(TOPICS) as Topic[]), 'train'))[phone.language];
    const goal: Goal = { app: design.id, verb: random.pick(verbsOf(design)), item, text: random.pick(MESSAGES)[phone.language] };
    return { instruction: instructionFor(phone, [goal]), answer: tapFor(phone, { do: 'launch', app: design.id }, random)! };
  });
}

/** A conversation with the keyboard up: each drill asks for another message. */
function typingDrills(phone: Phone, app: App, random: Random): Drill[] {
  const item = app.items[0]!.name;
  app.field.focused = true;
  return Array.from({ length: DRILLS_PER_SCREEN }, () => {
    const goal: Goal = { app: app.design.id, verb: 'send', item, text: random.pick(MESSAGES)[phone.language] };
    return { instruction: instructionFor(phone, [goal]), answer: expertAction(phone, [goal], random) };
  });
}

function readDrills(phone: Phone, cards: boolean): Drill[] {
  const rows = appOf(phone, phone.front)!.items.slice(0, VISIBLE_ROWS);
  return rows.flatMap((item, index) => {
    if (item.name === '') return [];
    const instruction = phrase(cards ? 'card' : 'read', phone.language, { item: String(index + 1) });
    return [{ instruction, answer: { type: 'type', text: item.name }, cardRow: cards ? index + 1 : undefined }];
  });
}

/** The answer repeats the word before its height, so the word itself is the query that finds it: the shortest path to learn. */
function locateDrills(phone: Phone): Drill[] {
  const rows = appOf(phone, phone.front)!.items.slice(0, VISIBLE_ROWS);
  return rows.flatMap((item, index) => {
    if (item.name === '') return [];
    const text = `${item.name} ${Math.round(((index + 1.5) / ROWS) * 1000)}`;
    return [{ instruction: phrase('locate', phone.language, { item: item.name }), answer: { type: 'type', text } }];
  });
}

/** The first step of a task on each item, whether it is in view or not. On an item's page, most are about that item. */
function findDrills(phone: Phone, random: Random): Drill[] {
  const { design, items, page } = appOf(phone, phone.front)!;
  const subjects =
    page.kind === 'item' ? items.map((item, index) => (index === 1 ? item : items[0]!)) : items.filter((item) => item.name !== '');
  return subjects.map((item) => {
    const text = random.pick(MESSAGES)[phone.language];
    const goals = verbsOf(design).map((verb): Goal => ({ verb, app: design.id, item: item.name, text }));
    const unmet = goals.filter((goal) => !isMet(phone, goal));
    const goal = random.pick(unmet.length > 0 ? unmet : goals);
    return { instruction: instructionFor(phone, [goal]), answer: expertAction(phone, [goal], random) };
  });
}

/** Leaves 1 to `most` words, on rows drawn evenly from the whole screen. */
function thinOut(app: App, most: number, random: Random): void {
  const kept = app.items.slice(0, 1 + random.int(most));
  const empty = app.items.at(-1)!;
  app.items = random.shuffled(Array.from({ length: VISIBLE_ROWS }, (_, index) => kept[index] ?? { ...empty, name: '' }));
}

/** Exactly a screen's worth: `first`, then as many rounds of `more` as it takes. */
function fill(first: readonly Drill[], more: () => Drill[]): Drill[] {
  const drills = [...first];
  while (drills.length < DRILLS_PER_SCREEN) drills.push(...more());
  return drills.slice(0, DRILLS_PER_SCREEN);
}

/** Brings the app to the front, on its list or on its first item's page. */
function appDrills(phone: Phone, app: App, settings: DrillSettings, random: Random): Drill[] {
  phone.front = app.design.id;
  if (settings.cards) {
    const cards = random.shuffled(readDrills(phone, true));
    return fill([], () => cards);
  }
  if (settings.words !== null) {
    thinOut(app, settings.words, random);
  } else if (app.design.rowTap === 'open' && random.next() < PAGE_SHARE) {
    app.page = { kind: 'item', item: app.items[0]!.name };
    return app.design.chat ? typingDrills(phone, app, random) : fill([], () => findDrills(phone, random));
  }
  const some = (drills: Drill[], share: number): Drill[] => random.shuffled(drills).slice(0, Math.round(share * DRILLS_PER_SCREEN));
  const first = [...some(readDrills(phone, false), settings.reading), ...some(locateDrills(phone), settings.locating)];
  return fill(first, () => random.shuffled(findDrills(phone, random)));
}

/** The home screen or a made-up app, and its drills. */
export function drawDrills(settings: DrillSettings, random: Random): DrillScreen {
  const drawn = drawPracticeApp(random);
  const anyWord = settings.cards || settings.vocabulary >= FIRST_WORDS.length;
  const extra = anyWord ? drawn : { ...drawn, words: FIRST_WORDS.slice(0, settings.vocabulary) };
  const language = random.pick(LANGUAGES);
  const { phone } = drawScene({ split: 'train', language, wishes: [], start: 'home', scroll: false, extra }, random);
  if (!settings.cards && random.next() < HOME_SHARE) return { phone, drills: launchDrills(phone, random) };
  return { phone, drills: appDrills(phone, appOf(phone, extra.design.id)!, settings, random) };
}
