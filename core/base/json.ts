// JSON values: their types, and ways to look into them.
import isPlainObject from 'lodash/isPlainObject.js';

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };

/** An object whose fields are not checked yet, such as a parsed `config.json`. */
export type JsonObject = Readonly<Record<string, unknown>>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined for text that is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `Data Source`, `DataSource` and `Data_Source` are `data_source`. */
export function plainName(name: string): string {
  return name.trim().normalize().replace(/(?<=[a-z])(?=[A-Z])|[\s-]+/g, '_').toLowerCase();
}

/** The one key that is `name` in another spelling. */
export function keyLike(value: object, name: string): string | undefined {
  const [plain, lower] = [plainName(name), name.toLowerCase()];
  const alike = Object.keys(value).filter((key) => key.toLowerCase() === lower || plainName(key) === plain);
  return alike.length === 1 ? alike[0] : undefined;
}

/** Each value in nested maps that is no map itself, named by its path from `name`. An empty map counts as a value. */
export function namedLeaves(value: unknown, name: string, separator = '.'): [string, unknown][] {
  const entries = isPlainObject(value) ? Object.entries(value as object) : [];
  if (entries.length === 0) return [[name, value]];
  return entries.flatMap(([key, inner]) => namedLeaves(inner, name ? `${name}${separator}${key}` : key, separator));
}

/** Those that are finite numbers, with slashes in their names. */
export function namedFigures(value: unknown, name: string): [string, number][] {
  return namedLeaves(value, name, '/').filter((leaf): leaf is [string, number] => Number.isFinite(leaf[1]));
}
