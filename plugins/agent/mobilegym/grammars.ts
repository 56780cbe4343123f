// Replies to actions and back, in two styles: MobileGym's JSON, and a compact one of a few tokens for the bundled model.
import { RecipeError, type Action, type Point } from 'recipe-rl';
import { isJsonObject, tryParseJson, type JsonObject } from 'recipe-rl/experimental';

/** How a reply is written. */
export interface Grammar {
  parse(reply: string): Action | undefined;
  format(action: Action): string;
}

/** Replies give each coordinate from 0 to this. */
const SCALE = 1000;

/** A point beyond the screen lands on its edge. */
export function toPoint(x: number, y: number): Point {
  const fraction = (value: number): number => Math.max(0, Math.min(value, SCALE)) / SCALE;
  return [fraction(x), fraction(y)];
}

export function fromPoint([x, y]: Point): [number, number] {
  return [Math.round(x * SCALE), Math.round(y * SCALE)];
}

function parseCompact(reply: string): Action | undefined {
  const line = reply.trim();
  if (line === 'done' || line === 'abort' || line === 'back' || line === 'home') return { type: line };
  if (line.startsWith('type ')) return { type: 'type', text: line.slice('type '.length) };
  const [verb, ...words] = line.split(/\s+/);
  if (!words.every((word) => /^\d+$/.test(word))) return undefined;
  const [x = 0, y = 0, toX = 0, toY = 0] = words.map(Number);
  if (verb === 'tap' && words.length === 2) return { type: 'tap', point: toPoint(x, y) };
  if (verb === 'swipe' && words.length === 4) return { type: 'swipe', from: toPoint(x, y), to: toPoint(toX, toY) };
  return undefined;
}

function formatCompact(action: Action): string {
  switch (action.type) {
    case 'tap':
      return ['tap', ...fromPoint(action.point)].join(' ');
    case 'swipe':
      return ['swipe', ...fromPoint(action.from), ...fromPoint(action.to)].join(' ');
    case 'type':
      return `type ${action.text}`;
    case 'back':
    case 'home':
    case 'done':
    case 'abort':
      return action.type;
    default:
      throw new RecipeError(`the compact style has no way to write the action ${action.type}`);
  }
}

/** `tap X Y`, `swipe X Y X Y`, `type TEXT`, `back`, `home`, `done` or `abort`. It is taught by demonstrations, not by the prompt. */
export const compact: Grammar = { parse: parseCompact, format: formatCompact };

/** Where MobileGym puts a point that was left out: device pixel (500, 500). */
const MISSING_POINT: Point = [500 / 1080, 500 / 2400];

const ALIASES: Readonly<Record<string, string>> = {
  TAP: 'CLICK',
  DOUBLETAP: 'DOUBLE_TAP',
  LONG_PRESS: 'LONGPRESS',
  SLIDE: 'SWIPE',
  LAUNCH: 'AWAKE',
  FINISH: 'COMPLETE',
};

const NAMES = {
  tap: 'CLICK',
  double_tap: 'DOUBLE_TAP',
  long_press: 'LONGPRESS',
  type: 'TYPE',
  swipe: 'SWIPE',
  drag: 'DRAG',
  back: 'BACK',
  home: 'HOME',
  recent: 'RECENT',
  enter: 'ENTER',
  wait: 'WAIT',
  open_app: 'AWAKE',
  answer: 'ANSWER',
  done: 'COMPLETE',
  abort: 'ABORT',
  noop: 'NOOP',
} as const;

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

function fieldsOf(reply: string): JsonObject | undefined {
  const answer = /<answer>(.*?)<\/answer>/is.exec(reply)?.[1]?.trim() || reply;
  const whole = tryParseJson(answer);
  const value = whole === undefined ? tryParseJson(firstObject(answer)) : whole;
  return isJsonObject(value) ? value : undefined;
}

/** Digits in quotes count too, as for Python's `float`. */
function numberOf(value: unknown): number | undefined {
  const number = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
  return Number.isFinite(number) ? (number as number) : undefined;
}

function pointOf(value: unknown): Point | undefined {
  if (value === undefined || value === null) return MISSING_POINT;
  const [x, y] = Array.isArray(value) ? value.map(numberOf) : [];
  return x === undefined || y === undefined ? undefined : toPoint(x, y);
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : value === undefined || value === null ? '' : JSON.stringify(value);
}

function typing(fields: JsonObject): Action | undefined {
  const action = { type: 'type' as const, text: textOf(fields.value ?? fields.text), ...(fields.clear ? { clear: true } : {}) };
  if (!fields.point || (Array.isArray(fields.point) && fields.point.length === 0)) return action;
  const point = pointOf(fields.point);
  return point && { ...action, point };
}

/** Undefined without a JSON object, or with a malformed point or number. An unknown name is a `noop`. */
function parseJson(reply: string): Action | undefined {
  const fields = fieldsOf(reply);
  if (!fields) return undefined;
  const said = textOf(fields.action || fields.action_type).trim().toUpperCase();
  const type = (Object.keys(NAMES) as (keyof typeof NAMES)[]).find((key) => NAMES[key] === (ALIASES[said] ?? said)) ?? 'noop';
  switch (type) {
    case 'tap':
    case 'double_tap':
    case 'long_press': {
      const point = pointOf(fields.point);
      return point && { type, point };
    }
    case 'swipe':
    case 'drag': {
      const from = pointOf(fields.point1 ?? fields.start);
      const to = pointOf(fields.point2 ?? fields.end);
      return from && to && { type, from, to };
    }
    case 'type':
      return typing(fields);
    case 'wait': {
      const seconds = numberOf(fields.value ?? fields.duration ?? 1);
      return seconds === undefined ? undefined : { type, seconds };
    }
    case 'open_app':
      return { type, app: textOf(fields.value ?? fields.app) };
    case 'answer':
      return { type, text: textOf(fields.value ?? fields.text) };
    default:
      return { type };
  }
}

function formatJson(action: Action): string {
  if (!(action.type in NAMES)) throw new RecipeError(`the mobilegym agent has no way to write the action ${action.type}`);
  const given = action as Partial<{ point: Point; from: Point; to: Point; text: string; app: string; seconds: number; clear: boolean }>;
  const fields = {
    action: NAMES[action.type as keyof typeof NAMES],
    point: given.point && fromPoint(given.point),
    point1: given.from && fromPoint(given.from),
    point2: given.to && fromPoint(given.to),
    value: given.text ?? given.app ?? given.seconds,
    clear: given.clear,
  };
  // `<` is escaped so that typed text cannot close the answer.
  return `<ANSWER>${JSON.stringify(fields).replaceAll('<', '\\u003c')}</ANSWER>`;
}

/** MobileGym's reply format. */
export const json: Grammar = { parse: parseJson, format: formatJson };
