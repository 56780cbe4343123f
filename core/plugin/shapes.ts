// The types of core/train/types.ts as JSON Schemas, for what a plugin returns. Fields that they do not name are let through.
import { inspect } from 'node:util';
import { Ajv, type ValidateFunction } from 'ajv';
import type { Action } from '../train/types.js';

const [string, number, integer] = [{ type: 'string' }, { type: 'number' }, { type: 'integer' }];
const count = { ...integer, minimum: 1 };
const flag = { enum: [true, false, 1, 0] };
const list = (items: object): object => ({ type: 'array', items });
const map = (values: object): object => ({ type: 'object', additionalProperties: values });
const record = (required: object, optional: object = {}): object => ({
  type: 'object',
  required: Object.keys(required),
  properties: { ...required, ...optional },
});

const tasks = list(record({ id: string, template: string, maxSteps: count }, { place: string, tags: map(string) }));
const part = {
  ...record({ type: { enum: ['text', 'image'] } }),
  if: record({ type: { const: 'text' } }),
  then: record({ text: string }),
  else: record({ image: true }),
};
const ofReply = { reasoning_content: string, tool_calls: list(record({ name: string, arguments: string }, { id: string })) };
const messages = list(record({ role: string, content: { type: ['string', 'array'], items: part } }, ofReply));

const point = { ...list(number), minItems: 2, maxItems: 2 };
const fieldsOfActions = {
  ...{ point, from: point, to: point, direction: { enum: ['up', 'down', 'left', 'right'] }, element: number, keys: list(string) },
  ...{ text: string, clear: flag, app: string, seconds: number, calls: list(record({ name: string })) },
};

/** The fields that an action of each type must have. */
export const ACTION_FIELDS: Readonly<Record<Action['type'], readonly (keyof typeof fieldsOfActions)[]>> = {
  ...{ done: [], abort: [], back: [], home: [], enter: [], recent: [], noop: [] },
  ...{ tap: ['point'], double_tap: ['point'], long_press: ['point'], right_click: ['point'], hover: ['point'] },
  ...{ swipe: ['from', 'to'], drag: ['from', 'to'], scroll: ['direction'], hotkey: ['keys'], key_down: ['keys'], key_up: ['keys'] },
  ...{ type: ['text'], answer: ['text'], open_app: ['app'], wait: ['seconds'], click: ['element'], tools: ['calls'] },
};

export const SHAPES = {
  env: record({ maxParallel: count }, { timeLimits: record({}, { reset: number, step: number }) }),
  splits: record({ train: tasks, test: tasks }, { validation: tasks }),
  observation: record(
    { instruction: string },
    {
      text: string,
      elements: list(record({ id: number, kind: string, text: string }, { checked: flag, value: string })),
      messages,
      tools: list(record({ name: string })),
      results: list(string),
    },
  ),
  messages,
  reply: record({ role: { enum: ['assistant'] }, content: string }, ofReply),
  action: record({}, fieldsOfActions),
  pixels: record({ width: count, height: count }),
  step: record({ observation: true }, { over: flag }),
  verdict: record({ goal: flag }, { progress: number, sideEffects: { type: 'array' }, score: number, facts: { type: 'object' } }),
  score: record({ value: number, success: flag }, { terms: map(number) }),
};

const ajv = new Ajv({ strict: false, verbose: true, meta: false, validateSchema: false });
const compiled = new Map<object, ValidateFunction>();

export function shown(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 60, breakLength: Infinity });
}

/** The first field that does not fit, such as `goal is 'false', but must be true or false`. `root` is the value's own path. */
export function shapeFault(shape: object, value: unknown, root = ''): string | undefined {
  if (!compiled.has(shape)) compiled.set(shape, ajv.compile(shape));
  const validate = compiled.get(shape)!;
  if (validate(value)) return undefined;
  const { instancePath, params, message, data, parentSchema } = validate.errors![0]!;
  const path = (root + instancePath).replace(/\/(\d+)(?=\/|$)/g, '[$1]').replaceAll('/', '.');
  const field = (name: string): string => name.replace(/^\./, '') || 'the value';
  if ('missingProperty' in params) return `${field(`${path}.${params.missingProperty}`)} is missing`;
  const allowed = parentSchema === flag ? 'true or false' : params.allowedValues?.join(' or ');
  return `${field(path)} is ${shown(data)}, but ${allowed ? `must be ${allowed}` : message}`;
}
