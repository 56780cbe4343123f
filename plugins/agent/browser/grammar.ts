// The replies of the agent `browser`: a verb, then an element's number, then a text, as in `type 3 "Ada"`.
import { RecipeError, type Action } from 'recipe-rl';
import { tryParseJson } from 'recipe-rl/experimental';
import type { BrowserAgentOptions } from 'recipe-rl/schemas';

export type Verb = NonNullable<BrowserAgentOptions['actions']>[number];

interface Rule {
  /** The action that the env must take for it. */
  readonly type: Action['type'];
  /** Its line in the system prompt. */
  readonly usage: string;
  /** Undefined if the rest of the reply does not suit the verb. */
  read(element: number | undefined, text: string | undefined): Action | undefined;
}

const DIRECTIONS = ['up', 'down', 'left', 'right'] as const;

const onElement = (type: 'click' | 'double_click' | 'mouse_over'): Rule['read'] => (element, text) =>
  element !== undefined && text === undefined ? { type, element } : undefined;
const withText = (type: 'type' | 'select', end = ''): Rule['read'] => (element, text) =>
  element !== undefined && text !== undefined ? { type, element, text: text + end } : undefined;
const alone = (action: Action): Rule['read'] => (element, text) => ((element ?? text) === undefined ? action : undefined);

export const RULES: Readonly<Record<Verb, Rule>> = {
  click: { type: 'click', usage: 'click N', read: onElement('click') },
  double_click: { type: 'double_click', usage: 'double_click N', read: onElement('double_click') },
  hover: { type: 'mouse_over', usage: 'hover N', read: onElement('mouse_over') },
  type: { type: 'type', usage: 'type N "text"', read: withText('type') },
  submit: { type: 'type', usage: 'submit N "text" (types it and presses Enter)', read: withText('type', '\n') },
  select: { type: 'select', usage: 'select N "option"', read: withText('select') },
  press: { type: 'hotkey', usage: 'press Enter (or another key)', read: (_, key) => (key ? { type: 'hotkey', keys: [key] } : undefined) },
  scroll: {
    type: 'scroll',
    usage: 'scroll down (or up, left, right)',
    read(_, text) {
      const direction = DIRECTIONS.find((each) => each === text?.toLowerCase());
      return direction && { type: 'scroll', direction };
    },
  },
  back: { type: 'back', usage: 'back', read: alone({ type: 'back' }) },
  wait: { type: 'wait', usage: 'wait', read: alone({ type: 'wait', seconds: 1 }) },
  done: {
    type: 'done',
    usage: 'done (or done "answer")',
    read: (_, text) => ({ type: 'done', ...(text !== undefined && { text }) }),
  },
};

/** The reply's last line is its action, so a model may think first. A number that is not on the page is a wrong action, and parses. */
export function readReply(reply: string, verbs: readonly Verb[]): Action | undefined {
  const line = reply.trim().split('\n').at(-1)!.trim();
  const [, word, rest = ''] = /^(?:action: *)?([a-z_]+)\.?(?: +(.*))?$/i.exec(line) ?? [];
  const verb = verbs.find((each) => each === word?.toLowerCase());
  if (!verb) return undefined;
  const [, number, given = ''] = (RULES[verb].usage.includes(' N') && /^(\d{1,6})\.?(?: +(.*))?$/.exec(rest)) || [rest, undefined, rest];
  const text = given.startsWith('"') ? tryParseJson(given.replace(/\.$/, '')) : given || undefined;
  if (given !== '' && typeof text !== 'string') return undefined;
  return RULES[verb].read(number === undefined ? undefined : Number(number), text as string | undefined);
}

export function writeReply(action: Action): string {
  switch (action.type) {
    case 'click':
    case 'double_click':
      return `${action.type} ${action.element}`;
    case 'mouse_over':
      return `hover ${action.element}`;
    case 'select':
      return `select ${action.element} ${JSON.stringify(action.text)}`;
    case 'type':
      if (action.element === undefined) break;
      return `${action.text.endsWith('\n') ? 'submit' : 'type'} ${action.element} ${JSON.stringify(action.text.replace(/\n$/, ''))}`;
    case 'hotkey':
      return `press ${action.keys.join('+')}`;
    case 'scroll':
      return `scroll ${action.direction}`;
    case 'back':
    case 'wait':
      return action.type;
    case 'done':
      return action.text === undefined ? 'done' : `done ${JSON.stringify(action.text)}`;
  }
  const what = action.type === 'type' ? 'a type without an element' : action.type;
  throw new RecipeError(`the agent browser has no reply for ${what}, which a demonstration has`);
}
