import groupBy from 'lodash/groupBy.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import type { Plugin } from '../plugin/define.js';
import { DEFERRED, type JsonSchema, lenient, orDeferred, ref } from './lenient.js';

/** What an editor needs to know of a plugin. */
export type Choice = Pick<Plugin, 'name' | 'schema' | 'wraps'>;

type Properties = Readonly<Record<string, JsonSchema>>;

/** A plugin's name, or a value of one of the `other` types. */
function nameOr(choices: readonly Choice[], other: readonly string[]): JsonSchema {
  const rest = { type: [...other, 'string'], pattern: DEFERRED };
  if (choices.length === 0) return rest;
  const names = { enum: choices.map(({ name }) => name), enumDescriptions: choices.map(({ schema }) => schema.description ?? '') };
  return { anyOf: [names, rest] };
}

function optionsOf(slot: string, { schema, wraps }: Choice): JsonSchema & { readonly properties: Properties } {
  const options = lenient({ ...schema, type: 'object' });
  const properties = mapValues(options.properties as Properties | undefined, (option, key): JsonSchema => {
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
export function singleSlot(slot: string, description: string, choices: readonly Choice[]): JsonSchema {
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
export function severalSlot(slot: string, description: string, choices: readonly Choice[]): JsonSchema {
  const members = choices.map((choice): [string, JsonSchema] => {
    const options = optionsOf(slot, { ...choice, wraps: undefined });
    return [choice.name, { description: choice.schema.description, ...options, ...orDeferred(['object', 'null']) }];
  });
  const map = { properties: Object.fromEntries(members), additionalProperties: false };
  return { description, ...nameOr(choices, ['object', 'array', 'null']), ...map, items: { ...nameOr(choices, ['object']), ...map } };
}
