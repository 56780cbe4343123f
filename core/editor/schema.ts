import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import { secretReplacer } from '../passwords.js';
import { holdsSeveral, type Plugin } from '../plugin/define.js';
import { CONFIG_SCHEMA, Catalog, type Schema, defaultPlugin, isSlot } from '../recipe/catalog.js';
import { STAGE_NAME } from '../recipe/stages.js';
import { type JsonSchema, TEXT_DEFINITIONS, lenient, orDeferred, ref } from './lenient.js';
import { severalSlot, singleSlot } from './slots.js';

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
  const plugin = defaultPlugin(schema);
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
