// Checks an action that a file of demonstrations gives as JSON.
import type { Action, Json, ToolCall } from 'recipe-rl';
import { refuseRow } from 'recipe-rl/env';
import { fromPython, isJsonObject } from 'recipe-rl/experimental';
import type { Origin } from 'recipe-rl/plugins/shared/data/images.js';
import { exact } from 'recipe-rl/plugins/shared/data/tools.js';

export const isText = (value: unknown): boolean => typeof value === 'string';
const isFraction = (value: unknown): boolean => typeof value === 'number' && value >= 0 && value <= 1;
const listOf = (fits: (item: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(fits);
const isPoint = (value: unknown): boolean => Array.isArray(value) && value.length === 2 && value.every(isFraction);
const POINT = ["[x, y] in fractions of the screen's width and height", isPoint] as const;

const FIELDS = {
  point: POINT,
  from: POINT,
  to: POINT,
  text: ['text', isText],
  app: ['text', isText],
  keys: ['a list of keys', listOf(isText)],
  direction: ['up, down, left or right', (value) => ['up', 'down', 'left', 'right'].includes(value as string)],
  seconds: ['a number', Number.isFinite],
  element: ['an integer', Number.isInteger],
  calls: ['a list of {name, arguments}', listOf((call) => isJsonObject(call) && isText(call.name) && 'arguments' in call)],
} as const satisfies Record<string, readonly [what: string, fits: (value: unknown) => boolean]>;

const REQUIRED: Readonly<Record<Action['type'], readonly (keyof typeof FIELDS)[]>> = {
  ...{ done: [], abort: [], back: [], home: [], enter: [], recent: [], noop: [] },
  ...{ tap: ['point'], double_tap: ['point'], long_press: ['point'], right_click: ['point'], hover: ['point'] },
  ...{ swipe: ['from', 'to'], drag: ['from', 'to'], scroll: ['direction'] },
  ...{ type: ['text'], hotkey: ['keys'], key_down: ['keys'], key_up: ['keys'] },
  ...{ open_app: ['app'], wait: ['seconds'], click: ['element'], answer: ['text'], reply: ['text'], tools: ['calls'] },
  ...{ double_click: ['element'], mouse_over: ['element'], select: ['element', 'text'] },
};

export const ACTION_TYPES = Object.keys(REQUIRED) as Action['type'][];

export function actionOf(given: Json, origin: Origin, where: string): Action {
  if (!isJsonObject(given) || !Object.hasOwn(REQUIRED, String(given.type))) {
    return refuseRow(origin, `${where} has no known type`, `give it one of: ${ACTION_TYPES.join(', ')}`);
  }
  const action = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const required: readonly string[] = REQUIRED[given.type as Action['type']];
  for (const [name, [what, fits]] of Object.entries(FIELDS)) {
    if (name in action ? fits(action[name]) : !required.includes(name)) continue;
    refuseRow(origin, `${where}.${name} is ${JSON.stringify(action[name]) ?? 'missing'}`, `it must be ${what}`);
  }
  const calls = (action.calls as ToolCall[] | undefined)?.map((call) => ({ ...call, arguments: fromPython(exact(call.arguments)) }));
  return { ...action, ...(calls && { calls }) } as unknown as Action;
}
