// Reads and writes an action as a call, `CLICK(x=0.25, y=0.60)`, or as JSON.
import clamp from 'lodash/clamp.js';
import { RecipeError, type Action } from 'recipe-rl';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';

interface Size {
  readonly width: number;
  readonly height: number;
}

const WAIT: Action = { type: 'wait', seconds: 1 };
const NUMBER = String.raw`\s*(-?(?:\d+(?:\.\d*)?|\.\d+))\s*`;
const CLICK = String.raw`click\s*\(\s*x\s*=${NUMBER},\s*y\s*=${NUMBER}\)`;
const TYPE = String.raw`type\s*\(\s*text\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*\)`;
const CALL = String.raw`\b(?:${CLICK}|${TYPE}|(wait|done)\s*\(\s*\))`;
/** An object with none inside it. Its strings may hold braces. */
const OBJECT = String.raw`(\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\})`;
/** One pass from the left, so that what looks like an action inside typed text is never taken for one. */
const CANDIDATES = new RegExp(`${CALL}|${OBJECT}`, 'gi');

function tap(x: number, y: number): Action {
  return { type: 'tap', point: [clamp(x, 0, 1), clamp(y, 0, 1)] };
}

function fromJson(text: string, { width, height }: Size): Action | undefined {
  const fields = tryParseJson(text);
  if (!isJsonObject(fields)) return undefined;
  switch (typeof fields.action_type === 'string' && fields.action_type.toLowerCase()) {
    case 'click': {
      const point = fields.coordinate ?? fields.coords;
      if (!Array.isArray(point) || point.length !== 2 || !point.every(Number.isFinite)) return undefined;
      const [x, y] = point as [number, number];
      return x <= 1 && y <= 1 ? tap(x, y) : tap(x / width, y / height);
    }
    case 'type':
      return typeof fields.text === 'string' ? { type: 'type', text: fields.text } : undefined;
    case 'wait':
      return WAIT;
    case 'done':
      return { type: 'done' };
    default:
      return undefined;
  }
}

function actionOf([, x, y, double, single, word, object]: RegExpMatchArray, screen: Size): Action | undefined {
  if (object) return fromJson(object, screen);
  if (word) return word.toLowerCase() === 'wait' ? WAIT : { type: 'done' };
  if (x) return tap(Number(x), Number(y));
  return { type: 'type', text: (double ?? single!).replace(/\\([\\"'])/g, '$1') };
}

/** What follows `Action:`, or all of a reply without one. A label at the start of a line wins over one in the thought. */
function actionText(reply: string): string {
  const label = /^[ \t]*action:/im.exec(reply) ?? /\baction:/i.exec(reply);
  return label ? reply.slice(label.index + label[0].length).trimStart().split('\n', 1)[0]! : reply;
}

/** Of several actions, JSON wins, and then this order, as in OpenAdapt. */
const PRIORITY: readonly Action['type'][] = ['tap', 'type', 'wait', 'done'];

export function parse(reply: string, screen: Size): Action | undefined {
  const found = [...actionText(reply).matchAll(CANDIDATES)].flatMap((match) => {
    const action = actionOf(match, screen);
    return action ? [{ action, rank: match[0].startsWith('{') ? -1 : PRIORITY.indexOf(action.type) }] : [];
  });
  return found.sort((a, b) => a.rank - b.rank)[0]?.action;
}

/** A call has no way to spell a line break, so text with one is written as JSON. */
export function spell(action: Action, syntax: 'call' | 'json'): string {
  switch (action.type) {
    case 'tap': {
      const [x, y] = action.point.map((fraction) => fraction.toFixed(2));
      return syntax === 'call' ? `CLICK(x=${x}, y=${y})` : `{"action_type": "click", "coordinate": [${x}, ${y}]}`;
    }
    case 'type':
      if (syntax === 'call' && !/[\n\r]/.test(action.text)) return `TYPE(text="${action.text.replace(/[\\"]/g, '\\$&')}")`;
      return `{"action_type": "type", "text": ${JSON.stringify(action.text)}}`;
    case 'wait':
    case 'done':
      return syntax === 'call' ? `${action.type.toUpperCase()}()` : `{"action_type": "${action.type}"}`;
    default:
      throw new RecipeError(`agent thought_action cannot write the action ${action.type}\n  it has only tap, type, wait and done`);
  }
}
