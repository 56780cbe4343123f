// Reads and writes UI-TARS's calls, such as `click(start_box='(12,34)')`. They look like Python, and are parsed, never evaluated.
import clamp from 'lodash/clamp.js';
import { RecipeError, type Action, type Point } from 'recipe-rl';

/** `name(key='text', …)`. It is read, never evaluated. */
export interface Call {
  readonly name: string;
  readonly args: ReadonlyMap<string, string>;
}

/** The value is a Python string: raw or not, in single or triple quotes. */
const ARGUMENT = /(\w+)\s*=\s*([rR]?)('''|"""|'|")((?:(?!\3)[^\\]|\\.)*)\3\s*(?:,\s*|(?=\)))/sy;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"', '\n': '' };

/** As Python reads a string: an escape that it does not know keeps its backslash. */
function unescaped(text: string): string {
  return text.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/gs, (whole, code: string) => {
    return code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? whole);
  });
}

export function quoted(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r')}'`;
}

function wellFormedCalls(text: string): Call[] | undefined {
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const calls: Call[] = [];
  while (at < text.length) {
    const name = take(/(?:\w+\.)*([a-z_]\w*)\s*\(\s*/iy)?.[1];
    if (!name) return undefined;
    const args = new Map<string, string>();
    while (!take(/\)\s*/y)) {
      const argument = take(ARGUMENT);
      if (!argument || args.has(argument[1]!)) return undefined;
      const [, key, isRaw, , value] = argument;
      args.set(key!, isRaw ? value! : unescaped(value!));
    }
    calls.push({ name, args });
  }
  return calls;
}

/** The calls after a reply's last `Action:`. One at the start of a line wins, so that typed text may hold that word. */
export function callsIn(reply: string): Call[] | undefined {
  const parts = reply.split(/^Action:/m.test(reply) ? /^Action:/m : 'Action:');
  if (parts.length < 2) return undefined;
  // As in UI-TARS's parser, a spelt end token is dropped, and the last bracket may be missing.
  const written = parts.at(-1)!.trim().replace(/\[EOS\]$/, '').trimEnd();
  const text = written.endsWith(')') ? written : `${written})`;
  // UI-TARS often leaves the apostrophes in its text unescaped. What looks like the end of a call is never taken for text.
  const [, name, content] = /^(type|finished)\(content='((?:(?!'\)).)*)'\)$/s.exec(text) ?? [];
  return wellFormedCalls(text) ?? (name ? [{ name, args: new Map([['content', unescaped(content!)]]) }] : undefined);
}

/** Of the screenshot as the model sees it, after its image processor has resized it. Coordinates are pixels of that. */
export type Size = readonly [width: number, height: number];

export const WAIT_SECONDS = 5;
const NOOP: Action = { type: 'noop' };
const FLOAT = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const DIRECTIONS = ['up', 'down', 'left', 'right'] as const;
const CLICK_CALLS = { tap: 'click', double_tap: 'left_double', right_click: 'right_single', hover: 'hover' } as const;
/** Any of these discards the reply's other calls. */
const OVERRIDING = ['finished', 'wait', 'call_user', 'error_env'];

/** `(x,y)` or `<point>x y</point>`, or the centre of four numbers, also in `<bbox>`. A point beyond the screen lands on its edge. */
function pointOf(box: string, [width, height]: Size): Point | undefined {
  const bare = box.replace(/<\|box_(start|end)\|>|[()]/g, '').trim();
  const tagged = /^<(point|bbox)>([^<]*)<\/\1>$/.exec(bare)?.[2];
  const parts = tagged?.trim().split(/[\s,]+/) ?? bare.split(',');
  if (![2, 4].includes(parts.length) || !parts.every((part) => FLOAT.test(part.trim()))) return undefined;
  const [x, y, x2 = x, y2 = y] = parts.map(Number) as [number, number, number?, number?];
  const point = [clamp((x + x2) / 2 / width, 0, 1), clamp((y + y2) / 2 / height, 0, 1)] as const;
  return point.some(Number.isNaN) ? undefined : point;
}

/** By pyautogui's names. */
function keysOf(text = ''): string[] {
  return (text.toLowerCase().match(/\S+/g) ?? []).map((key) => key.replace(/^arrow(?=left|right|up|down)/, ''));
}

/** As in UI-TARS's own parser, only a bad box or a click without one is an error. Any other call that cannot act spends the turn. */
function actionOf({ name, args }: Call, size: Size): Action | undefined {
  const boxes = [args.get('start_box') || args.get('start_point') || args.get('point'), args.get('end_box') || args.get('end_point')];
  const [from, to] = boxes.map((box) => (box ? pointOf(box, size) : undefined));
  if ((boxes[0] && !from) || (boxes[1] && !to)) return undefined;
  const keys = keysOf(args.get('key') || (args.get(name) ?? args.get('press')));
  const text = args.get('content');
  switch (name) {
    case 'click':
    case 'left_single':
      return from && { type: 'tap', point: from };
    case 'left_double':
      return from && { type: 'double_tap', point: from };
    case 'right_single':
      return from && { type: 'right_click', point: from };
    case 'hover':
      return from && { type: 'hover', point: from };
    case 'drag':
    case 'select':
      return from && to ? { type: 'drag', from, to } : NOOP;
    case 'scroll': {
      const direction = DIRECTIONS.find((word) => args.get('direction')?.toLowerCase().includes(word));
      return direction ? { type: 'scroll', direction, ...(from && { point: from }) } : NOOP;
    }
    case 'hotkey':
    case 'press':
      return keys.length > 0 ? { type: 'hotkey', keys } : NOOP;
    case 'keydown':
    case 'keyup':
    case 'release':
      return keys.length > 0 ? { type: name === 'keydown' ? 'key_down' : 'key_up', keys } : NOOP;
    case 'type':
      return text ? { type: 'type', text } : NOOP;
    case 'wait':
      return { type: 'wait', seconds: WAIT_SECONDS };
    case 'finished':
      return { type: 'done', ...(text && { text }) };
    case 'call_user':
    case 'error_env':
      return { type: 'abort' };
    default:
      return NOOP;
  }
}

/** A turn is one action, so a reply of several calls does not parse: to run only the first would hide the rest from the reward. */
export function parse(reply: string, size: Size): Action | undefined {
  const calls = callsIn(reply) ?? [];
  const call = calls.length === 1 ? calls[0] : calls.find(({ name }) => OVERRIDING.includes(name));
  return call && actionOf(call, size);
}

export function callFor(action: Action, [width, height]: Size): string {
  const box = ([x, y]: Point): string => `'(${Math.round(x * width)},${Math.round(y * height)})'`;
  switch (action.type) {
    case 'tap':
    case 'double_tap':
    case 'right_click':
    case 'hover':
      return `${CLICK_CALLS[action.type]}(start_box=${box(action.point)})`;
    case 'drag':
      return `drag(start_box=${box(action.from)}, end_box=${box(action.to)})`;
    case 'scroll':
      return `scroll(${action.point ? `start_box=${box(action.point)}, ` : ''}direction='${action.direction}')`;
    case 'hotkey':
    case 'key_down':
    case 'key_up':
      return `${action.type.replace('_', '')}(key=${quoted(action.keys.join(' '))})`;
    case 'type':
      return `type(content=${quoted(action.text)})`;
    case 'wait':
      return 'wait()';
    case 'done':
      return `finished(content=${quoted(action.text ?? '')})`;
    case 'abort':
      return 'call_user()';
    default:
      throw new RecipeError(`the ui_tars agent has no call for the action ${action.type}`);
  }
}
