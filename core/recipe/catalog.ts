import memoize from 'lodash/memoize.js';
import configSchema from '../../schemas/config.schema.json' with { type: 'json' };
import type { Key } from '../config/node.js';
import type { Plugin } from '../plugin/define.js';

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
  readonly enum?: readonly unknown[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: boolean | Schema;
}

export const CONFIG_SCHEMA: Schema = configSchema;

/** A slot is a top-level object whose keys the config's schema leaves to a plugin's. */
export const SLOT_NAMES: readonly string[] = Object.entries(configSchema.properties)
  .filter(([key, schema]) => key !== 'vars' && 'type' in schema && schema.type === 'object' && !('additionalProperties' in schema))
  .map(([key]) => key);

/** `model: auto` is no plugin, and has no options. */
const AUTO: Pick<Plugin, 'name' | 'schema' | 'wraps'> = {
  name: 'auto',
  schema: { description: "The architecture that the checkpoint's config.json names.", type: 'object', additionalProperties: false },
};

export function isSlot(key: Key | undefined): key is string {
  return SLOT_NAMES.includes(key as string);
}

export function propertyOf(schema: Schema, key: Key): Schema | undefined {
  return schema.properties && Object.hasOwn(schema.properties, String(key)) ? schema.properties[String(key)] : undefined;
}

/** The plugin that a slot holds when nothing names one. */
export function defaultPlugin(schema: Schema | undefined): string | undefined {
  return (schema?.default as { plugin?: string } | undefined)?.plugin;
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

  of(slot: string): (typeof AUTO)[] {
    const all = [...(slot === 'model' ? [AUTO] : []), ...this.plugins.filter((plugin) => plugin.slot === slot)];
    return [...new Map(all.map((plugin) => [plugin.name, plugin])).values()];
  }

  names(slot: string): string[] {
    return this.of(slot).map(({ name }) => name);
  }

  find(slot: string, name: unknown): typeof AUTO | undefined {
    return this.of(slot).find((plugin) => plugin.name === name);
  }
}
