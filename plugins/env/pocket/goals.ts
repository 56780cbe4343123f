// What a task can ask for, how that is worded and judged, and the templates that tasks are drawn from.
import type { Verdict } from 'recipe-rl';
import type { BundledApp, Mark } from './apps.js';
import { APP_NAMES, phrase, PHRASES, type AppId } from './lexicon.js';
import { appOf, itemOf, type Phone } from './phone.js';

/** The verbs that set a mark, or clear it. */
export const MARKING = {
  turnOn: { mark: 'on', value: true },
  turnOff: { mark: 'on', value: false },
  star: { mark: 'starred', value: true },
  call: { mark: 'called', value: true },
  play: { mark: 'playing', value: true },
  buy: { mark: 'bought', value: true },
  tick: { mark: 'ticked', value: true },
} as const satisfies Record<string, { readonly mark: Mark; readonly value: boolean }>;

export type Verb = keyof typeof MARKING | 'open' | 'delete' | 'add' | 'send';

/** One thing that a task asks for, and one check of its judge. */
export interface Goal {
  readonly verb: Verb;
  readonly app: AppId;
  readonly item: string;
  /** What to `send`. */
  readonly text?: string;
}

export function markingOf(verb: Verb): { readonly mark: Mark; readonly value: boolean } | undefined {
  return verb in MARKING ? MARKING[verb as keyof typeof MARKING] : undefined;
}

/** An app is named only where the agent has to go to it. */
export function instructionFor(start: Phone, goals: readonly Goal[]): string {
  const { language } = start;
  const clauses = goals.flatMap((goal, index) => {
    const clause = phrase(goal.verb, language, goal);
    const inFront = goals[index - 1]?.app ?? start.front;
    return goal.app === inFront ? [clause] : [phrase('launch', language, { item: APP_NAMES[goal.app][language] }), clause];
  });
  return clauses.join(PHRASES.then[language]);
}

export function isMet(phone: Phone, goal: Goal): boolean {
  const app = appOf(phone, goal.app)!;
  const item = itemOf(app, goal.item);
  switch (goal.verb) {
    case 'open':
      return phone.front === goal.app && app.page.kind === 'item' && app.page.item === goal.item;
    case 'delete':
      return item === undefined;
    case 'add':
      return item !== undefined;
    case 'send':
      return item?.sent.some((sent) => sent.text === goal.text) ?? false;
    default:
      return item?.marks.includes(MARKING[goal.verb].mark) === MARKING[goal.verb].value;
  }
}

/** Every difference in the apps' data, as `app/item: change`. Moving about, scrolling and unsaved edits change no data. */
export function changes(start: Phone, end: Phone): string[] {
  return end.apps.flatMap((app) => {
    const { id } = app.design;
    const before = appOf(start, id)!;
    const deleted = before.items.filter((item) => !itemOf(app, item.name)).map((item) => `${id}/${item.name}: deleted`);
    const edited = app.items.flatMap((item) => {
      const old = itemOf(before, item.name);
      const oldMarks = old?.marks ?? [];
      return [
        ...(old ? [] : ['added']),
        ...item.marks.filter((mark) => !oldMarks.includes(mark)),
        ...oldMarks.filter((mark) => !item.marks.includes(mark)).map((mark) => `not ${mark}`),
        ...item.sent.slice(old?.sent.length).map((sent) => `sent ${sent.text}`),
      ].map((change) => `${id}/${item.name}: ${change}`);
    });
    return [...deleted, ...edited];
  });
}

function changeAskedBy({ verb, app, item, text }: Goal): string | undefined {
  if (verb === 'open') return undefined;
  const marking = markingOf(verb);
  if (marking) return `${app}/${item}: ${marking.value ? '' : 'not '}${marking.mark}`;
  return `${app}/${item}: ${verb === 'send' ? `sent ${text}` : verb === 'add' ? 'added' : 'deleted'}`;
}

/** `excused` are changes that were not the agent's doing. */
export function judge(start: Phone, end: Phone, goals: readonly Goal[], excused: readonly string[] = []): Verdict {
  const passed = goals.filter((goal) => isMet(end, goal)).length;
  // Each goal excuses one change, so a message sent twice is a side effect.
  const allowed = new Set([...goals.map(changeAskedBy), ...excused]);
  const sideEffects = changes(start, end).filter((change) => !allowed.delete(change));
  return { goal: passed === goals.length, progress: passed / goals.length, sideEffects };
}

/** Where an episode begins: on the first goal's list, on the page of another of its items, at home, or in another app. */
export type Start = 'list' | 'page' | 'home' | 'elsewhere';

/** A template's parameters are the item of each goal, and the text to send. */
export interface Template {
  readonly name: string;
  /** The first training that draws it: the base model's demonstrations, GRPO, or none at all. */
  readonly seenBy: 'base' | 'grpo' | 'none';
  /** The expert's actions, not counting `done`. */
  readonly steps: number;
  readonly goals: readonly (readonly [BundledApp, Verb])[];
  readonly start?: Start;
  /** The item is below the visible rows. */
  readonly scroll?: boolean;
  /** The way from one goal to the next leads back from a page. */
  readonly returns?: boolean;
}

/** Whether it takes a swipe, `back` or `home`. */
export function needsGestures({ start, scroll, returns }: Template): boolean {
  return Boolean(scroll || returns) || start === 'page' || start === 'elsewhere';
}

export const TEMPLATES: readonly Template[] = [
  { name: 'settings.turn_on', seenBy: 'base', steps: 1, goals: [['settings', 'turnOn']] },
  { name: 'settings.scroll_turn_off', seenBy: 'base', steps: 2, goals: [['settings', 'turnOff']], scroll: true },
  { name: 'settings.switch_app_turn_on', seenBy: 'base', steps: 3, goals: [['settings', 'turnOn']], start: 'elsewhere' },
  { name: 'contacts.call', seenBy: 'base', steps: 1, goals: [['contacts', 'call']] },
  { name: 'contacts.back_open', seenBy: 'base', steps: 2, goals: [['contacts', 'open']], start: 'page' },
  { name: 'contacts.star', seenBy: 'base', steps: 2, goals: [['contacts', 'star']] },
  { name: 'contacts.delete', seenBy: 'base', steps: 3, goals: [['contacts', 'delete']] },
  { name: 'contacts.add', seenBy: 'base', steps: 3, goals: [['contacts', 'add']] },
  { name: 'chat.send', seenBy: 'base', steps: 4, goals: [['chat', 'send']] },

  { name: 'chat.switch_app_send', seenBy: 'grpo', steps: 6, goals: [['chat', 'send']], start: 'elsewhere' },
  { name: 'clock.turn_on', seenBy: 'grpo', steps: 1, goals: [['clock', 'turnOn']] },
  { name: 'clock.turn_off', seenBy: 'grpo', steps: 1, goals: [['clock', 'turnOff']] },
  { name: 'clock.launch_turn_on', seenBy: 'grpo', steps: 2, goals: [['clock', 'turnOn']], start: 'home' },
  { name: 'clock.swap', seenBy: 'grpo', steps: 2, goals: [['clock', 'turnOff'], ['clock', 'turnOn']] },
  { name: 'clock.delete', seenBy: 'grpo', steps: 2, goals: [['clock', 'delete']] },
  { name: 'clock.add', seenBy: 'grpo', steps: 4, goals: [['clock', 'add']] },
  { name: 'music.play', seenBy: 'grpo', steps: 1, goals: [['music', 'play']] },
  { name: 'music.star', seenBy: 'grpo', steps: 2, goals: [['music', 'star']] },
  { name: 'music.delete', seenBy: 'grpo', steps: 2, goals: [['music', 'delete']] },
  { name: 'shop.star', seenBy: 'grpo', steps: 1, goals: [['shop', 'star']] },
  { name: 'shop.buy', seenBy: 'grpo', steps: 3, goals: [['shop', 'buy']] },
  { name: 'shop.buy_two', seenBy: 'grpo', steps: 4, goals: [['shop', 'buy'], ['shop', 'buy']] },
  { name: 'todo.tick', seenBy: 'grpo', steps: 1, goals: [['todo', 'tick']] },
  { name: 'todo.delete', seenBy: 'grpo', steps: 2, goals: [['todo', 'delete']] },
  { name: 'todo.add', seenBy: 'grpo', steps: 3, goals: [['todo', 'add']] },

  { name: 'contacts.star_two', seenBy: 'none', steps: 5, goals: [['contacts', 'star'], ['contacts', 'star']], returns: true },
  { name: 'clock.scroll_turn_off', seenBy: 'none', steps: 2, goals: [['clock', 'turnOff']], scroll: true },
  { name: 'music.scroll_play', seenBy: 'none', steps: 2, goals: [['music', 'play']], scroll: true },
  { name: 'shop.launch_buy', seenBy: 'none', steps: 4, goals: [['shop', 'buy']], start: 'home' },
  { name: 'todo.switch_app_tick', seenBy: 'none', steps: 3, goals: [['todo', 'tick']], start: 'elsewhere' },
];
