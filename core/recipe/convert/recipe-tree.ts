// Turns the dotted settings that an import or an export produces into a tree, and that into YAML with advice beside each `???`.
import type { RecipeConfig } from '../../../schemas/options.js';
import {
  childOf, emptyMap, entriesIn, fromPlain, isMap, MISSING, walk, withChild, type MapNode, type Node, type Origin,
} from '../../config/node.js';
import { formatYaml } from '../../config/print.js';
import type { Problem } from '../../config/problem.js';
import { CONFIG_SCHEMA, type Catalog } from '../catalog.js';
import { fillDefaults } from '../fill-defaults.js';
import { validate } from '../validate.js';
import type { Reading } from './account.js';
import { Unknown } from './table.js';

const MADE: Origin = { kind: 'other', label: "the framework's default" };

function withValue(parent: MapNode, [step, ...rest]: readonly string[], node: Node): MapNode {
  const child = childOf(parent, step!);
  return withChild(parent, step!, rest.length === 0 ? node : withValue(isMap(child) ? child : emptyMap(node.origin), rest, node));
}

/** Dotted keys as a tree. What the user must supply is `???`, and its origin's label is the advice. */
export function treeOf(settings: Iterable<readonly [string, { readonly value: unknown; readonly origin?: Origin }]>): MapNode {
  let tree = emptyMap(MADE);
  for (const [key, { value, origin = MADE }] of settings) {
    const node = value instanceof Unknown ? fromPlain(MISSING, { kind: 'other', label: value.advice }) : fromPlain(value, origin);
    tree = withValue(tree, key.split('.'), node);
  }
  return tree;
}

/** YAML, with the advice beside each `???`. */
export function commentedYaml(tree: Node): string {
  const entryText = ([key, node]: [unknown, Node]): string => {
    if (node.value === MISSING && node.origin.kind === 'other') return `${key}: ??? # ${node.origin.label}\n`;
    const hasMissing = isMap(node) && walk(node, [], isMap).some(([, { value }]) => value === MISSING);
    const isPlain = !hasMissing || !/^[a-z_]\w+$/.test(String(key));
    if (isPlain) return formatYaml({ value: new Map([[key as string, node]]), origin: node.origin });
    return `${key}:\n${commentedYaml(node).replace(/^(?=.)/gm, '  ')}`;
  };
  return entriesIn(tree).map(entryText).join('');
}

/** In the order of the config's schema, and with each slot's plugin before its options. */
export function inSchemaOrder<T>(settings: ReadonlyMap<string, T>): [string, T][] {
  const sections = Object.keys(CONFIG_SCHEMA.properties!);
  const rank = (key: string): number => 2 * sections.indexOf(key.split('.')[0]!) + (key.endsWith('.plugin') ? 0 : 1);
  return [...settings].sort(([a], [b]) => rank(a) - rank(b));
}

/** The config that the settings give once the schemas' defaults fill the rest, and the values that the schemas refuse. */
export function completed({ settings }: Reading, catalog: Catalog): { config: RecipeConfig; problems: Problem[] } {
  const known = [...settings].filter(([, { value }]) => !(value instanceof Unknown));
  const tree = treeOf([['recipe', { value: 1 }], ...known]);
  const { config, findings } = validate(fillDefaults(tree, catalog), catalog);
  const problems = findings.filter(({ isAbsence }) => !isAbsence).map((found) => ({ ...found, message: `as a recipe, ${found.message}` }));
  return { config: config as unknown as RecipeConfig, problems };
}
