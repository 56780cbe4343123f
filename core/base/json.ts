import isPlainObject from 'lodash/isPlainObject.js';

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
