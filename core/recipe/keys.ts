import { childOf, isContainer, isMap, type Key, type Node, type Path } from '../config/node.js';
import { holdsSeveral } from '../plugin/slots.js';
import { CONFIG_SCHEMA, isSlot, propertyOf, type Catalog, type Schema } from './catalog.js';
import { dereference } from './fill-defaults.js';

function isSetWhole(node: Node): boolean {
  return !isMap(node) || Boolean(node.interpolation) || node.value.size === 0;
}

/** By default, the values of a tree that are set as a whole: scalars, lists, empty maps and whatever an interpolation gives. */
export function leavesOf(node: Node, path: Path = [], isLeaf = isSetWhole): [Path, Node][] {
  if (!isContainer(node) || isLeaf(node)) return [[path, node]];
  return [...node.value.entries()].flatMap(([key, child]) => leavesOf(child, [...path, key], isLeaf));
}

/** True when `key` is `section` or lies inside it. Both are dotted. */
export function isWithin(key: string, section: string): boolean {
  return key === section || key.startsWith(`${section}.`);
}

/** A schema with its references followed, as deep as they lead without recurring. */
function expanded(schema: Schema, top: Schema, seen: readonly string[] = []): Schema {
  if (schema.$ref !== undefined && seen.includes(schema.$ref)) return schema;
  const own = dereference(schema, top);
  const within = schema.$ref === undefined ? seen : [...seen, schema.$ref];
  const properties = Object.entries(own.properties ?? {}).map(([key, inner]) => [key, expanded(inner, top, within)]);
  return own.properties ? { ...own, properties: Object.fromEntries(properties) } : own;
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
  return { ...outer, enum: names, properties };
}

/** The schema of one config: the fixed keys, and in each slot the options of the plugin that `tree` chooses. */
export function schemaOf(tree: Node, catalog: Catalog): Schema {
  const properties = Object.entries(CONFIG_SCHEMA.properties!).map(([key, schema]) => {
    return [key, isSlot(key) ? slotSchema(key, schema, childOf(tree, key), catalog) : schema];
  });
  return { ...CONFIG_SCHEMA, properties: Object.fromEntries(properties) };
}

export function schemaAt(schema: Schema | undefined, path: Path): Schema | undefined {
  return path.reduce((outer: Schema | undefined, key: Key) => {
    const rest = typeof outer?.additionalProperties === 'object' ? outer.additionalProperties : undefined;
    return outer && (propertyOf(outer, key) ?? rest);
  }, schema);
}
