import { RecipeError } from '../../../core/errors.js';
import type { Action, Point } from '../../../core/train/types.js';
import { fromPoint, toPoint, type Grammar } from './grammar.js';

const SYSTEM = `You operate a phone for a user. Each turn shows the screen as it is now; answer with the one action to take next.
A point is [x, y], each from 0 to 1000, counted from the top left corner.

{"action": "CLICK", "point": [x, y]} taps.
{"action": "SWIPE", "point1": [x, y], "point2": [x, y]} moves a finger from the first point to the second.
{"action": "TYPE", "value": "text"} types into the field that has the focus.
{"action": "BACK"} goes back.
{"action": "HOME"} shows the home screen.
{"action": "COMPLETE"} says that the task is finished.
{"action": "ABORT"} says that it cannot be done.

Put your reasoning between <THINK> and </THINK>, then the action between <ANSWER> and </ANSWER>.`;

/** From the first `{` to the `}` that closes it. Braces inside strings do not count. */
function firstObject(text: string): string {
  const start = text.indexOf('{');
  let depth = 0;
  let quoted = false;
  for (let at = start; start >= 0 && at < text.length; at++) {
    const character = text[at];
    if (quoted && character === '\\') at++;
    else if (character === '"') quoted = !quoted;
    else if (!quoted && character === '{') depth++;
    else if (!quoted && character === '}' && --depth === 0) return text.slice(start, at + 1);
  }
  return '';
}

function fieldsOf(reply: string): Record<string, unknown> {
  const answer = /<answer>(.*?)<\/answer>/is.exec(reply)?.[1] ?? reply;
  try {
    return JSON.parse(firstObject(answer)) as Record<string, unknown>;
  } catch {
    return {};
  }
}

function pointOf(value: unknown): Point | undefined {
  const isPair = Array.isArray(value) && value.length === 2 && value.every(Number.isFinite);
  return isPair ? toPoint(value[0], value[1]) : undefined;
}

function parse(reply: string): Action | undefined {
  const fields = fieldsOf(reply);
  const name = fields.action ?? fields.action_type;
  switch (typeof name === 'string' && name.toUpperCase()) {
    case 'CLICK':
    case 'TAP': {
      const point = pointOf(fields.point);
      return point && { type: 'tap', point };
    }
    case 'SWIPE':
    case 'SLIDE': {
      const from = pointOf(fields.point1 ?? fields.start);
      const to = pointOf(fields.point2 ?? fields.end);
      return from && to && { type: 'swipe', from, to };
    }
    case 'TYPE': {
      const text = fields.value ?? fields.text;
      return typeof text === 'string' || typeof text === 'number' ? { type: 'type', text: String(text) } : undefined;
    }
    case 'BACK':
      return { type: 'back' };
    case 'HOME':
      return { type: 'home' };
    case 'COMPLETE':
    case 'FINISH':
      return { type: 'done' };
    case 'ABORT':
      return { type: 'abort' };
    default:
      return undefined;
  }
}

function objectOf(action: Action): Record<string, unknown> {
  switch (action.type) {
    case 'tap':
      return { action: 'CLICK', point: fromPoint(action.point) };
    case 'swipe':
      return { action: 'SWIPE', point1: fromPoint(action.from), point2: fromPoint(action.to) };
    case 'type':
      return { action: 'TYPE', value: action.text };
    case 'done':
      return { action: 'COMPLETE' };
    case 'click':
      throw new RecipeError('the mobilegym agent taps points and cannot click an element');
    default:
      return { action: action.type.toUpperCase() };
  }
}

/** MobileGym's reply format, for the actions that the trainer has. `<` is escaped so that typed text cannot close the answer. */
export const json: Grammar = {
  system: SYSTEM,
  parse,
  format: (action) => `<ANSWER>${JSON.stringify(objectOf(action)).replaceAll('<', '\\u003c')}</ANSWER>`,
};
