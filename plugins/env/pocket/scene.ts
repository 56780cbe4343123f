// Draws an episode's start: the apps' contents, what is on the screen, and the goals.
import { createHash } from 'node:crypto';
import type { Random } from 'recipe-rl';
import { APPS, marksOf, type AppDesign } from './apps.js';
import { markingOf, type Goal, type Start, type Verb } from './goals.js';
import { TOPICS, type AppId, type Language, type Topic, type Word } from './lexicon.js';
import { appOf, itemOf, newApp, VISIBLE_ROWS, type App, type Phone } from './phone.js';

export type Split = 'train' | 'test';

/** An episode's start state, and what is asked. */
export interface Scene {
  readonly phone: Phone;
  readonly goals: readonly Goal[];
}

/** A goal in no language yet. */
export interface Wish {
  readonly app: AppId;
  readonly verb: Verb;
  readonly item: Word;
  readonly text?: Word;
}

export interface SceneBrief {
  readonly split: Split;
  readonly language: Language;
  readonly wishes: readonly Wish[];
  readonly start: Start;
  readonly scroll: boolean;
  /** An app to install beside the bundled ones, and the words that its list draws from. */
  readonly extra?: { readonly design: AppDesign; readonly words: readonly Word[] };
}

const MIN_ITEMS = 4;
const MAX_ITEMS = 9;
const MARKED_SHARE = 0.35;

/** Every third word of a topic is asked for only in test tasks. */
export function parametersOf(topic: Topic, split: Split): Word[] {
  return TOPICS[topic].filter((_, index) => (index % 3 === 2) === (split === 'test'));
}

/** A layout is an order of rows. A quarter of all possible layouts, chosen by hash, is kept for testing. */
function splitOf(rows: readonly Word[]): Split {
  // The first screenful decides, so lists that differ only below it fall on the same side.
  const layout = rows.slice(0, VISIBLE_ROWS).map((word) => word.en);
  return createHash('sha1').update(layout.join('\n')).digest()[0]! % 4 === 0 ? 'test' : 'train';
}

function drawRows(words: readonly Word[], wishes: readonly Wish[], scroll: boolean, random: Random): Word[] {
  const wanted = wishes.filter((wish) => wish.verb !== 'add').map((wish) => wish.item);
  const fewest = scroll && wanted.length > 0 ? VISIBLE_ROWS + wanted.length : MIN_ITEMS;
  const count = fewest + random.int(MAX_ITEMS - fewest + 1);
  const rows = random.shuffled(words.filter((word) => !wishes.some((wish) => wish.item.en === word.en))).slice(0, count);
  const places = rows.map((_, index) => index).filter((index) => index >= VISIBLE_ROWS === scroll);
  random.shuffled(places).forEach((place, index) => (rows[place] = wanted[index] ?? rows[place]!));
  return rows;
}

function drawApp(design: AppDesign, words: readonly Word[], brief: SceneBrief, random: Random): App {
  const wishes = brief.wishes.filter((wish) => wish.app === design.id);
  let rows: Word[];
  do rows = drawRows(words, wishes, brief.scroll, random);
  while (splitOf(rows) !== brief.split);
  // Nothing is playing, in a call or in the basket before the episode starts.
  const lasting = marksOf(design).filter((mark) => mark === 'on' || mark === 'starred' || mark === 'ticked');
  return newApp(
    design,
    rows.map((word) => ({ name: word[brief.language], marks: lasting.filter(() => random.next() < MARKED_SHARE), sent: [] })),
  );
}

/** A phone on which none of the wishes is met yet, with every layout taken from the brief's split. */
export function drawScene(brief: SceneBrief, random: Random): Scene {
  const { language, extra } = brief;
  const apps = Object.values(APPS).map((design) => drawApp(design, TOPICS[design.topic], brief, random));
  if (extra) apps.push(drawApp(extra.design, extra.words, brief, random));
  const goals = brief.wishes.map(({ app, verb, item, text }): Goal => ({ app, verb, item: item[language], text: text?.[language] }));
  const phone: Phone = { language, clock: (8 + random.int(12)) * 3600 + 41 * 60, front: goals[0]?.app ?? null, apps };

  for (const goal of goals) {
    const marking = markingOf(goal.verb);
    if (!marking) continue;
    const item = itemOf(appOf(phone, goal.app)!, goal.item)!;
    item.marks = [...item.marks.filter((mark) => mark !== marking.mark), ...(marking.value ? [] : [marking.mark])];
  }
  if (brief.start === 'home') phone.front = null;
  if (brief.start === 'elsewhere') {
    // Only apps that the base model knows, so that its demonstrations show nothing of the others.
    phone.front = random.pick((['settings', 'contacts', 'chat'] as const).filter((id) => id !== phone.front));
  }
  if (brief.start === 'page') {
    const app = appOf(phone, phone.front)!;
    const others = app.items.filter((item) => !goals.some((goal) => goal.item === item.name));
    app.page = { kind: 'item', item: random.pick(others).name };
  }
  return { phone, goals };
}
