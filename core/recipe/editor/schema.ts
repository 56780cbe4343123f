// The JSON Schema with which an editor checks and completes one recipe file. A file holds only a part of a config, and any value in it may
// be an interpolation, so the config's and the plugins' schemas are relaxed first.
import get from 'lodash/get.js';
import groupBy from 'lodash/groupBy.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import { secretReplacer } from '../../base/secrets.js';
import type { Plugin } from '../../plugin/define.js';
import { holdsSeveral } from '../../plugin/slots.js';
import { Catalog, CONFIG_SCHEMA, defaultPlugin, isSlot, pointerSteps, type PluginEntry, type Schema } from '../catalog.js';
import { STAGE_NAME } from '../stages.js';

export type JsonSchema = { readonly [keyword: string]: unknown };

/** Text whose value is known only after composing: `???`, or anything with an interpolation in it. */
const DEFERRED = String.raw`^\?\?\?$|\$\{`;

/**
 * Text that passes for a value of each kind. Editors read YAML 1.2, where 1.1's `no` and `1_000` are text.
 * A `type` written as a list stays out of the language server's "Expected …" message.
 */
const TEXT_DEFINITIONS: Readonly<Record<string, JsonSchema>> = {
  deferred: { type: ['string'], pattern: DEFERRED },
  'deferred-boolean': { type: ['string'], pattern: `${DEFERRED}|^(yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$` },
  'deferred-number': { type: ['string'], pattern: String.raw`${DEFERRED}|^[-+]?(0b[01_]+|\d+[_:][\d_:]*(\.[\d_]*)?([eE][-+]?\d+)?)$` },
};

const OWN_KEYWORDS = ['perMachine', 'optionalSecret', 'replacesBuiltIn'];
/** Names for the schema's own use, and the bodies of references, which are written out where they are used. */
const BOOKKEEPING = ['$schema', '$id', 'title', 'definitions', '$defs', 'nullable', 'description', 'default', ...OWN_KEYWORDS];

/** These judge a map or list as a whole, of which one file may hold only a part, or only interpolations. */
const OF_THE_WHOLE = ['required', 'minProperties', 'dependencies', 'contains', 'if', 'then', 'else', 'not'];

function ref(name: string): JsonSchema {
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
  const path = pointerSteps(decodeURIComponent(pointer));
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
function orDeferred(types: readonly string[]): JsonSchema {
  const wanted = types.includes('object') ? 'a map' : 'a list';
  return { type: [...types, 'string'], pattern: DEFERRED, patternErrorMessage: `Expected ${wanted}, or an interpolation that gives one.` };
}

/** A schema of resolved values as one of what a single file may say: any key may be absent, and any value deferred. */
function lenient(schema: JsonSchema): JsonSchema {
  return relaxed(schema, schema, ['#']);
}

type Properties = Readonly<Record<string, JsonSchema>>;

/** A plugin's name, or a value of one of the `other` types. */
function nameOr(choices: readonly PluginEntry[], other: readonly string[]): JsonSchema {
  const rest = { type: [...other, 'string'], pattern: DEFERRED };
  if (choices.length === 0) return rest;
  const names = { enum: choices.map(({ name }) => name), enumDescriptions: choices.map(({ schema }) => schema.description ?? '') };
  return { anyOf: [names, rest] };
}

function optionsOf(slot: string, { schema, wraps, combines }: PluginEntry): JsonSchema & { readonly properties: Properties } {
  const options = lenient({ ...schema, type: 'object' });
  const properties = mapValues(options.properties as Properties | undefined, (option, key): JsonSchema => {
    if (key === combines) return { ...option, additionalProperties: ref(slot) };
    return key === wraps ? { description: option.description, allOf: [ref(slot)] } : option;
  });
  return { ...omit(options, 'description', 'default', 'type', 'pattern', 'patternErrorMessage'), properties };
}

/** For a file that leaves the choice of plugin to another: the options of them all. */
function anyOptions(all: readonly ReturnType<typeof optionsOf>[]): JsonSchema {
  const entries = all.flatMap(({ properties }) => Object.entries(properties));
  const properties = mapValues(groupBy(entries, 0), (same) => {
    return same.length === 1 ? same[0]![1] : { anyOf: same.map(([, option]) => option) };
  });
  const isOpen = all.some((options) => options.additionalProperties !== false || options.patternProperties !== undefined);
  return { properties: { plugin: true, ...properties }, additionalProperties: isOpen };
}

function naming(name: JsonSchema): JsonSchema {
  return { type: 'object', required: ['plugin'], properties: { plugin: name } };
}

/** `name`, or `{plugin: name, …its options}`. */
function singleSlot(slot: string, description: string, choices: readonly PluginEntry[]): JsonSchema {
  const all = choices.map((choice) => optionsOf(slot, choice));
  const chosen = all.map((options, index) => ({
    if: naming({ const: choices[index]!.name }),
    then: { ...options, properties: { plugin: true, ...options.properties } },
  }));
  const unchosen = { if: naming({ enum: choices.map(({ name }) => name) }), else: anyOptions(all) };
  return {
    description,
    ...nameOr(choices, ['object']),
    properties: { plugin: { description: 'Choosing another plugin drops the options set so far.', ...nameOr(choices, []) } },
    ...(choices.length > 0 && { allOf: [...chosen, unchosen] }),
  };
}

/** A map from names to options, in which null removes a member; a list of names and such maps; or one name. */
function severalSlot(slot: string, description: string, choices: readonly PluginEntry[]): JsonSchema {
  const members = choices.map((choice): [string, JsonSchema] => {
    const options = optionsOf(slot, { ...choice, wraps: undefined, combines: undefined });
    return [choice.name, { description: choice.schema.description, ...options, ...orDeferred(['object', 'null']) }];
  });
  const map = { properties: Object.fromEntries(members), additionalProperties: false };
  return { description, ...nameOr(choices, ['object', 'array', 'null']), ...map, items: { ...nameOr(choices, ['object']), ...map } };
}

/** By this, `recipe schema` knows a file that it may replace. */
const GENERATED = "Generated from the plugins' schemas. Do not edit: `recipe schema` writes it.";

const OPTION = { type: ['string', 'array', 'null'], items: { type: 'string' } };

function scale(description: string): JsonSchema {
  const defaultSnippets = ['paper', 'laptop', 'smoke'].map((name) => ({ label: name, bodyText: name }));
  // With `items`, completing the key would start a list.
  return { description, type: OPTION.type, defaultSnippets };
}

const DEFAULTS: JsonSchema = {
  description: 'What this file is composed from, in order: recipes that it extends, other files, `group: option`, and `_self_`.',
  type: 'array',
  items: {
    type: ['string', 'object'],
    defaultSnippets: [{ label: '_self_', description: "This file's own keys. Unless listed, they come last.", bodyText: '_self_' }],
    minProperties: 1,
    maxProperties: 1,
    properties: {
      scale: scale('The file of `scale/` that is merged unless `scale=` names another.'),
      'override scale': scale('Changes the default scale of the recipe that this one extends. It goes last.'),
    },
    additionalProperties: OPTION,
  },
};

const LOCK: JsonSchema = {
  description: 'Facts about the run that wrote this lock file.',
  doNotSuggest: true,
  type: 'object',
  required: ['format'],
  properties: { format: { description: "The version of the lock file's format.", const: 1 } },
};

function section(key: string, schema: Schema, catalog: Catalog): JsonSchema {
  if (!isSlot(key)) return lenient({ ...schema });
  const plugin = defaultPlugin(key);
  const description = `${schema.description}${plugin ? `\n\nDefault: ${plugin}` : ''}`;
  return (holdsSeveral(key) ? severalSlot : singleSlot)(key, description, catalog.of(key));
}

function stages({ description, additionalProperties: stage }: Schema, sections: JsonSchema): JsonSchema {
  const from = lenient({ ...(stage as Schema).properties!.from, type: ['string', 'null'] });
  return {
    description,
    ...orDeferred(['object', 'null']),
    propertyNames: { pattern: STAGE_NAME.source, patternErrorMessage: 'Use letters, digits, _ and -, starting with a letter.' },
    additionalProperties: {
      description: "A stage's own keys. null removes a stage that an earlier file made.",
      type: ['object', 'null'],
      properties: { from, ...sections },
      additionalProperties: false,
    },
  };
}

/** The JSON Schema that an editor checks one file with: a recipe, a part of one such as a scale file, or a lock file. */
export function editorSchema(plugins: readonly Omit<Plugin, 'create'>[]): JsonSchema {
  const catalog = new Catalog(plugins as readonly Plugin[]);
  const keys = CONFIG_SCHEMA.properties!;
  const definitions = mapValues(omit(keys, 'recipe', 'stages'), (schema, key) => section(key, schema, catalog));
  const sections = mapValues(definitions, (_, key) => ref(key));
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    $comment: GENERATED,
    // A file that holds only comments is null.
    type: ['object', 'null'],
    properties: { recipe: keys.recipe, defaults: DEFAULTS, ...sections, stages: stages(keys.stages!, sections), lock: LOCK },
    additionalProperties: false,
    definitions: { ...TEXT_DEFINITIONS, ...definitions },
  };
}

export function editorSchemaText(plugins: readonly Omit<Plugin, 'create'>[]): string {
  return `${JSON.stringify(editorSchema(plugins), secretReplacer(), 2)}\n`;
}

export function isEditorSchema(text: string): boolean {
  try {
    return JSON.parse(text).$comment === GENERATED;
  } catch {
    return false;
  }
}
