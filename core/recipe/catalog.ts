// The plugins that a recipe can name, and the JSON Schema of a config that names some of them.
import get from 'lodash/get.js';
import mapValues from 'lodash/mapValues.js';
import memoize from 'lodash/memoize.js';
import configSchema from '../../schemas/config.schema.json' with { type: 'json' };
import { childOf, entriesIn, type Key, type Node, type Path } from '../config/node.js';
import type { Plugin } from '../plugin/define.js';
import { holdsSeveral } from '../plugin/slots.js';

/** The parts of JSON Schema that the loader reads itself. */
export interface Schema {
  readonly $ref?: string;
  readonly description?: string;
  readonly default?: unknown;
  readonly type?: string | readonly string[];
  /** It names code, a program, or where a secret is sent. A worker takes it from its own command line, never from a job. */
  readonly perMachine?: boolean;
  /** A location without which an env has a method of its own, so giving one where the paper has none is a departure. */
  readonly replacesBuiltIn?: boolean;
  /** It is an address whose password the plugin can also get elsewhere, so a run can resume from a lock file that hides it. */
  readonly optionalSecret?: boolean;
  /** Of the `guard` slot: the members that every recipe starts with. */
  readonly defaultMembers?: object;
  readonly enum?: readonly unknown[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: boolean | Schema;
}

export const CONFIG_SCHEMA: Schema = configSchema;

/** A slot is a top-level object whose keys the config's schema leaves to a plugin's. */
export const SLOT_NAMES: readonly string[] = Object.entries(configSchema.properties)
  .filter(([key, schema]) => key !== 'vars' && 'type' in schema && schema.type === 'object' && !('additionalProperties' in schema))
  .map(([key]) => key);

/** What the loader needs to know of a plugin. */
export interface PluginEntry extends Pick<Plugin, 'name' | 'wraps' | 'combines' | 'defaults'> {
  readonly schema: Schema;
}

/** `model: auto` is no plugin, and has no options. */
const AUTO: PluginEntry = {
  name: 'auto',
  schema: { description: "The architecture that the checkpoint's config.json names.", type: 'object', additionalProperties: false },
};

export function isSlot(key: Key | undefined): key is string {
  return SLOT_NAMES.includes(key as string);
}

export function propertyOf(schema: Schema, key: Key): Schema | undefined {
  return schema.properties && Object.hasOwn(schema.properties, String(key)) ? schema.properties[String(key)] : undefined;
}

/** The plugin that a slot holds when nothing names one. With `schema`, `key` is the option in which a plugin wraps another. */
export function defaultPlugin(key: Key, schema: Schema = CONFIG_SCHEMA): string | undefined {
  return (propertyOf(schema, key)?.default as { plugin?: string } | undefined)?.plugin;
}

/** It has no default, so that a config holds it only where it is set. */
const CONCURRENCY = {
  type: 'integer',
  description: 'The most calls under way at once. Unset, it is 32, or the limit that the plugin has of its own.',
  minimum: 1,
  maximum: 4096,
};

/** The trainer reads `reward.concurrency` whatever the plugin. Memoized, since ajv compiles once for each schema object. */
const withConcurrency = memoize((plugin: Plugin): Plugin => {
  const { properties } = plugin.schema as Schema;
  return { ...plugin, schema: { ...plugin.schema, properties: { ...properties, concurrency: properties?.concurrency ?? CONCURRENCY } } };
});

/** The plugins that a recipe can name. Of two with one name, the later wins. */
export class Catalog {
  private readonly plugins: readonly Plugin[];

  constructor(plugins: readonly Plugin[]) {
    this.plugins = plugins.map((plugin) => (plugin.slot === 'reward' ? withConcurrency(plugin) : plugin));
  }

  of(slot: string): PluginEntry[] {
    const all = [...(slot === 'model' ? [AUTO] : []), ...this.plugins.filter((plugin) => plugin.slot === slot)];
    return [...new Map(all.map((plugin) => [plugin.name, plugin])).values()];
  }

  names(slot: string): string[] {
    return this.of(slot).map(({ name }) => name);
  }

  find(slot: string, name: unknown): PluginEntry | undefined {
    return this.of(slot).find((plugin) => plugin.name === name);
  }

  /** The names of the slot's plugins that have the option at `path`. */
  taking(slot: string, path: Path): string[] {
    return this.of(slot).flatMap(({ name, schema }) => (schemaAt(schema, path) ? name : []));
  }
}

/** The steps of a JSON pointer, such as `/definitions/a~1b`. */
export function pointerSteps(pointer: string): string[] {
  return pointer.split('/').slice(1).map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function dereference(schema: Schema, top: Schema): Schema {
  return schema.$ref?.startsWith('#/') ? { ...get(top, pointerSteps(schema.$ref)), ...schema } : schema;
}

/** A schema with its references followed, as deep as they lead without recurring. */
function expanded(schema: Schema, top: Schema, seen: readonly string[] = []): Schema {
  if (schema.$ref !== undefined && seen.includes(schema.$ref)) return schema;
  const own = dereference(schema, top);
  const within = schema.$ref === undefined ? seen : [...seen, schema.$ref];
  return own.properties ? { ...own, properties: mapValues(own.properties, (inner) => expanded(inner, top, within)) } : own;
}

function slotSchema(slot: string, outer: Schema, node: Node | undefined, catalog: Catalog): Schema {
  if (holdsSeveral(slot)) {
    return { ...outer, properties: Object.fromEntries(catalog.of(slot).map(({ name, schema }) => [name, expanded(schema, schema)])) };
  }
  const plugin = catalog.find(slot, childOf(node, 'plugin')?.value);
  const own: Schema = plugin ? expanded(plugin.schema, plugin.schema) : {};
  const names = catalog.names(slot);
  const chosen = { description: own.description, enum: names, default: (outer.default as { plugin?: string } | undefined)?.plugin };
  const properties: Record<string, Schema> = { plugin: chosen, ...own.properties };
  const wraps = plugin?.wraps;
  if (wraps !== undefined && node) properties[wraps] = slotSchema(slot, properties[wraps] ?? {}, childOf(node, wraps), catalog);
  const combines = plugin?.combines;
  if (combines !== undefined) {
    const parts = entriesIn(childOf(node, combines)).map(([name, part]) => [name, slotSchema(slot, {}, part, catalog)]);
    properties[combines] = { ...properties[combines], properties: Object.fromEntries(parts) };
  }
  return { ...outer, enum: names, properties };
}

/** The schema of one config: the fixed keys, and in each slot the options of the plugin that `tree` chooses. */
export function schemaOf(tree: Node, catalog: Catalog): Schema {
  const section = (schema: Schema, key: string): Schema => (isSlot(key) ? slotSchema(key, schema, childOf(tree, key), catalog) : schema);
  return { ...CONFIG_SCHEMA, properties: mapValues(CONFIG_SCHEMA.properties, section) };
}

export function schemaAt(schema: Schema | undefined, path: Path): Schema | undefined {
  return path.reduce((outer: Schema | undefined, key: Key) => {
    const rest = typeof outer?.additionalProperties === 'object' ? outer.additionalProperties : undefined;
    return outer && (propertyOf(outer, key) ?? rest);
  }, schema);
}
