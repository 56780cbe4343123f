// Checks the shape of a value that other people's code has returned, and names the first field that is wrong. A shape is a JSON Schema:
//
//   shapeFault(shapes.record({ goal: shapes.flag }), { goal: 'no' })   →   goal is 'no', but must be true or false
import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import once from 'lodash/once.js';

export const shapes = {
  string: { type: 'string' },
  number: { type: 'number' },
  count: { type: 'integer', minimum: 1 },
  flag: { enum: [true, false, 1, 0] },
  list: (items: object): object => ({ type: 'array', items }),
  map: (values: object): object => ({ type: 'object', additionalProperties: values }),
  /** It lets fields through that it does not name. */
  record: (required: object, optional: object = {}): object => ({
    type: 'object',
    required: Object.keys(required),
    properties: { ...required, ...optional },
  }),
};

/** Loaded when first needed, since every command imports this file. */
const validator = once(() => {
  const { Ajv } = createRequire(import.meta.url)('ajv') as typeof import('ajv');
  return new Ajv({ strict: false, verbose: true, meta: false, validateSchema: false });
});

/** A value, short enough for a message. */
export function shown(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 60, breakLength: Infinity });
}

/** Undefined if the value fits. `root` is the value's own path. Each `shape` object is compiled once, so keep it. */
export function shapeFault(shape: object, value: unknown, root = ''): string | undefined {
  const ajv = validator();
  if (ajv.validate(shape, value)) return undefined;
  const { instancePath, params, message, data, parentSchema } = ajv.errors![0]!;
  const path = (root + instancePath).replace(/\/(\d+)(?=\/|$)/g, '[$1]').replaceAll('/', '.');
  const field = (name: string): string => name.replace(/^\./, '') || 'the value';
  if ('missingProperty' in params) return `${field(`${path}.${params.missingProperty}`)} is missing`;
  if ('additionalProperty' in params) return `${field(`${path}.${params.additionalProperty}`)} is not a known key`;
  const allowed = parentSchema === shapes.flag ? 'true or false' : params.allowedValues?.join(' or ');
  return `${field(path)} is ${shown(data)}, but ${allowed ? `must be ${allowed}` : message}`;
}
