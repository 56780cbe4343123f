import get from 'lodash/get.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';

export type JsonSchema = { readonly [keyword: string]: unknown };

/** Text whose value is known only after composing: `???`, or anything with an interpolation in it. */
export const DEFERRED = String.raw`^\?\?\?$|\$\{`;

/**
 * Text that passes for a value of each kind. Editors read YAML 1.2, where 1.1's `no` and `1_000` are text.
 * A `type` written as a list stays out of the language server's "Expected …" message.
 */
export const TEXT_DEFINITIONS: Readonly<Record<string, JsonSchema>> = {
  deferred: { type: ['string'], pattern: DEFERRED },
  'deferred-boolean': { type: ['string'], pattern: `${DEFERRED}|^(yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$` },
  'deferred-number': { type: ['string'], pattern: String.raw`${DEFERRED}|^[-+]?(0b[01_]+|\d+[_:][\d_:]*(\.[\d_]*)?([eE][-+]?\d+)?)$` },
};

/** Names for the schema's own use, and the bodies of references, which are written out where they are used. */
const BOOKKEEPING = ['$schema', '$id', 'title', 'definitions', '$defs', 'nullable', 'description', 'default'];

/** These judge a map or list as a whole, of which one file may hold only a part, or only interpolations. */
const OF_THE_WHOLE = ['required', 'minProperties', 'dependencies', 'contains', 'if', 'then', 'else', 'not'];

export function ref(name: string): JsonSchema {
  return { $ref: `#/definitions/${name}` };
}

function isSchema(value: unknown): value is JsonSchema {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function typesOf({ type, nullable }: JsonSchema): string[] {
  return type === undefined ? [] : [...[type as string | string[]].flat(), ...(nullable ? ['null'] : [])];
}

/** Editors show the description on hover, but not the default. */
function annotationsOf({ description, default: value }: JsonSchema): JsonSchema {
  const hasDefault = value !== undefined && !(isSchema(value) && Object.keys(value).length === 0);
  const text = [description, hasDefault && `Default: ${JSON.stringify(value)}`].filter(Boolean).join('\n\n');
  return { ...(text && { description: text }), ...(hasDefault && { default: value }) };
}

/** Undefined for a reference to another document, which an editor would fetch. */
function targetOf(pointer: string, root: JsonSchema): unknown {
  if (!/^#(\/|$)/.test(pointer)) return undefined;
  const steps = pointer.split('/').slice(1);
  const path = steps.map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'));
  return path.length === 0 ? root : get(root, path);
}

function withLenientParts(rules: JsonSchema, relax: (part: unknown) => unknown): JsonSchema {
  // Several alternatives may fit a part of a value, so `oneOf` becomes `anyOf`.
  const entries = Object.entries(rules).map(([keyword, value]): [string, unknown] => {
    if (['properties', 'patternProperties'].includes(keyword)) return [keyword, mapValues(value as JsonSchema, relax)];
    if (!['items', 'additionalItems', 'additionalProperties', 'allOf', 'anyOf', 'oneOf'].includes(keyword)) return [keyword, value];
    return [keyword === 'oneOf' ? 'anyOf' : keyword, Array.isArray(value) ? value.map(relax) : relax(value)];
  });
  return Object.fromEntries(entries);
}

function relaxed(schema: JsonSchema, root: JsonSchema, followed: readonly string[]): JsonSchema {
  const { $ref: pointer, ...own } = schema;
  if (typeof pointer === 'string') {
    // A schema that contains itself is checked down to where it starts again.
    const target = followed.includes(pointer) ? undefined : targetOf(pointer, root);
    return relaxed({ ...(isSchema(target) && target), ...own }, root, [...followed, pointer]);
  }
  const types = typesOf(schema);
  const isScalar = types.length > 0 && !types.includes('object') && !types.includes('array');
  const relax = (part: unknown): unknown => (isSchema(part) ? relaxed(part, root, followed) : part);
  const kept = withLenientParts(omit(schema, [...BOOKKEEPING, ...(isScalar ? [] : OF_THE_WHOLE)]), relax);
  const rules = types.length > 0 ? { ...kept, type: types.length === 1 ? types[0] : types } : kept;
  const annotations = annotationsOf(schema);
  if (Object.keys(rules).length === 0) return annotations;

  // `pattern` says nothing of a map or a list, so their keys and items stay where an editor looks for them.
  const isContainer = types.length > 0 && types.every((type) => ['object', 'array', 'null'].includes(type));
  if (isContainer && !('enum' in rules || 'const' in rules)) return { ...annotations, ...rules, ...orDeferred(types) };
  const kind = types.includes('boolean') ? '-boolean' : types.includes('number') || types.includes('integer') ? '-number' : '';
  return { ...annotations, anyOf: [rules, ref(`deferred${kind}`)] };
}

/** The keywords for a map or a list of these types, in whose place a deferred value may stand. */
export function orDeferred(types: readonly string[]): JsonSchema {
  const wanted = types.includes('object') ? 'a map' : 'a list';
  return { type: [...types, 'string'], pattern: DEFERRED, patternErrorMessage: `Expected ${wanted}, or an interpolation that gives one.` };
}

/** A schema of resolved values as one of what a single file may say: any key may be absent, and any value deferred. */
export function lenient(schema: JsonSchema): JsonSchema {
  return relaxed(schema, schema, ['#']);
}
