// Made-up apps and tasks in them, which teach the base model the gestures without showing it every bundled app.
import type { Random } from 'recipe-rl';
import { APPS, marksOf, type AppDesign, type Control } from './apps.js';
import { MARKING, markingOf, type Start, type Verb } from './goals.js';
import { LANGUAGES, MESSAGES, TOPICS, type Word } from './lexicon.js';
import { drawScene, type Scene, type SceneBrief, type Wish } from './scene.js';

const COLOURS = [...Object.values(APPS).map((app) => app.colour), '#8e44ad', '#8d6e4f', '#c0392b'];
const CONTROLS: readonly Control[] = ['starred', 'called', 'playing', 'bought', 'ticked', 'delete'];
const ALL_WORDS: readonly Word[] = Object.values(TOPICS).flat();

/**
 * A made-up app in the manner of Settings, Contacts or Chat: a row has one button at most, a switch takes its whole row,
 * and any other row opens a page. Clock, Music, Shop and To-do each depart from that.
 */
function drawDesign(random: Random): AppDesign {
  const look = { id: random.pick(['files', 'mail', 'maps'] as const), colour: random.pick(COLOURS) };
  const [first, ...rest] = random.shuffled(CONTROLS);
  const row = random.next() < 0.7 ? [first!] : [];
  const kind = random.next();
  let design: AppDesign;
  if (kind < 0.2) design = { ...look, rowTap: 'on', row: ['on'], more: [] };
  else if (kind < 0.3) design = { ...look, rowTap: 'open', row, more: [], chat: true };
  else design = { ...look, rowTap: 'open', row, more: rest.slice(0, 1 + random.int(3)) };
  return {
    ...design,
    form: random.next() < 0.4 ? random.pick(['focused', 'focused', 'unfocused'] as const) : undefined,
    commit: random.next() < 0.2 ? { label: 'save', marks: marksOf(design) } : undefined,
    confirm: random.next() < 0.6 ? { before: ['delete'], ok: random.pick(['left', 'right'] as const) } : undefined,
  };
}

/** The verbs that apply to an item which is in the app's list. */
export function verbsOf(design: AppDesign): Verb[] {
  const marks = marksOf(design);
  const verbs = (Object.keys(MARKING) as Verb[]).filter((verb) => marks.includes(markingOf(verb)!.mark));
  if ([...design.row, ...design.more].includes('delete')) verbs.push('delete');
  if (design.rowTap === 'open') verbs.push(design.chat ? 'send' : 'open');
  return verbs;
}

export function drawPracticeApp(random: Random): NonNullable<SceneBrief['extra']> {
  const words = random.next() < 0.5 ? random.pick(Object.values(TOPICS)) : random.shuffled(ALL_WORDS).slice(0, 12);
  return { design: drawDesign(random), words };
}

/** A task in a made-up app. Without `gestures`, taps and typing can do it. */
export function drawPractice(random: Random, gestures = true): Scene {
  const extra = { ...drawPracticeApp(random) };
  // Save is on the list, so it takes `back` to reach it from a page.
  if (!gestures) extra.design = { ...extra.design, commit: undefined };
  const { design } = extra;
  const [first, second] = random.shuffled(extra.words) as [Word, Word];
  const wish = (verb: Verb, item: Word): Wish => ({
    app: design.id,
    verb,
    item,
    text: verb === 'send' ? random.pick(MESSAGES) : undefined,
  });

  const verbs = verbsOf(design);
  const inRow = verbs.filter((verb) => design.row.includes(markingOf(verb)?.mark ?? 'menu'));
  const marking = verbs.filter((verb) => markingOf(verb));
  const kind = random.next();
  let wishes: Wish[];
  if (design.form && kind < 0.3) wishes = [wish('add', first)];
  else if (kind > 0.75 && inRow.length > 0) wishes = [wish(random.pick(inRow), first), wish(random.pick(inRow), second)];
  else if (gestures && kind > 0.92 && marking.length > 0) wishes = [wish(random.pick(marking), first), wish(random.pick(marking), second)];
  else wishes = [wish(random.pick(random.next() < 0.25 && inRow.length > 0 ? inRow : verbs), first)];

  const starts: Start[] = gestures ? ['home', 'elsewhere', design.rowTap === 'open' ? 'page' : 'home'] : ['home'];
  const single = wishes.length === 1;
  const start = single && random.next() < 0.25 ? random.pick(starts) : 'list';
  const scroll = gestures && single && random.next() < 0.15;
  return drawScene({ split: 'train', language: random.pick(LANGUAGES), wishes, start, scroll, extra }, random);
}
