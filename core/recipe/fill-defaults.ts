// Fills in the schemas' defaults before interpolations are resolved, so that a default has an origin and `${…}` can read it.
import { escapeInterpolation } from '../config/interpolation.js';
import {
  childOf, entriesIn, fromPlain, isInterpolation, isList, isMap, mapChildren, mapText, nodeAt, withChild, withoutPath, type Key,
  type MapNode, type Node, type Origin, type Path,
} from '../config/node.js';
import { Resolution, type Environment } from '../config/resolve.js';
import { environmentOf } from '../config/resolvers.js';
import { holdsSeveral } from '../plugin/slots.js';
import { CONFIG_SCHEMA, dereference, isSlot, type Catalog, type Schema } from './catalog.js';
import { asChoice, membersOf } from './merge-rules.js';

export const DEFAULT: Origin = { kind: 'other', label: 'the default' };

/** A layer beneath the files, not a schema's default, so that an override can change or remove one guard and leave the others. */
export const DEFAULT_GUARDS: Node = fromPlain({ guard: CONFIG_SCHEMA.properties!.guard!.defaultMembers }, DEFAULT);

/** Beneath a lock file, for those of the first release, which lack these keys and keep the splits that they had. */
export const RELEASED: Origin = { kind: 'other', label: "the first release's lock files" };
export const RELEASED_SPLITS: Node = fromPlain({ data: { val_on_test: true, test_on_train: true } }, RELEASED);

/** So that the lock file of a run that goes on still tells what its user never chose. */
export function withoutReleased(tree: MapNode): MapNode {
  const unchosen = entriesIn(childOf(tree, 'data')).filter(([, { origin }]) => origin === RELEASED);
  return unchosen.reduce((rest, [key]) => withoutPath(rest, ['data', key]), tree);
}

/** A resolved node as one that resolves to itself. */
const literal = (node: Node): Node => mapText(node, escapeInterpolation);

function withDefaults(node: Node, schema: Schema, top: Schema = schema): Node {
  if (!isMap(node)) return node;
  const entries = new Map(node.value);
  for (const [key, property] of Object.entries(schema.properties ?? {})) {
    const inner = dereference(property, top);
    const child = entries.get(key) ?? (inner.default === undefined ? undefined : fromPlain(inner.default, DEFAULT));
    if (child) entries.set(key, withDefaults(child, inner, top));
  }
  return { ...node, value: entries };
}

/** Whoever asks for every training episode gets no limit on their size unasked. */
function withEpisodeLimit(given: MapNode): MapNode {
  const run = childOf(given, 'run');
  if (!run || !isMap(run) || childOf(run, 'keep_train_episodes')?.value !== null || childOf(run, 'keep_episodes_mb')) return given;
  return withChild(given, 'run', withChild(run, 'keep_episodes_mb', fromPlain(null, DEFAULT)));
}

/** An env may say which agent and reward suit it. */
function withEnvDefaults(given: MapNode, catalog: Catalog, environment: Environment): MapNode {
  const early = new Resolution(given, { ...environment, warn: () => {} });
  const place = early.placeAt(['env', 'plugin']);
  const named = place && early.tree(place);
  const env = catalog.find('env', (isMap(named) ? childOf(named, 'plugin') : named)?.value);
  return Object.entries(env?.defaults ?? {}).reduce((tree, [slot, plugin]) => {
    const [own, chosen] = [childOf(tree, slot), fromPlain({ plugin }, DEFAULT)];
    if (own && (!isMap(own) || childOf(own, 'plugin'))) return tree;
    return withChild(tree, slot, own ? withChild(own, 'plugin', childOf(chosen, 'plugin')) : chosen);
  }, given);
}

/** Fills in the defaults of the fixed keys and of each chosen plugin. A plugin's name may be an interpolation. */
export function fillDefaults(given: MapNode, catalog: Catalog, environment: Environment = environmentOf()): MapNode {
  const tree = withDefaults(withEnvDefaults(withEpisodeLimit(given), catalog, environment), CONFIG_SCHEMA) as MapNode;
  const early = new Resolution(tree, { ...environment, warn: () => {} });
  const peek = (path: Path): Node | undefined => {
    const place = early.placeAt(path);
    return place && early.tree(place);
  };

  const parts = (slot: string, path: Path, node: Node): Node => {
    const value = isInterpolation(node.value) ? literal(peek(path) ?? node) : node;
    return isMap(value) ? mapChildren(value, (part, name) => single(slot, [...path, name], asChoice(part), undefined)) : node;
  };

  /** `wrappers` counts those right above it, since a wrapper's default may be a wrapper. */
  const single = (slot: string, path: Path, node: Node, schema: Schema | undefined, wrappers: number = 0): Node => {
    if (!isMap(node)) return node;
    const written = childOf(node, 'plugin') ?? childOf(fromPlain(schema?.default, DEFAULT), 'plugin');
    const named = isInterpolation(written?.value) && nodeAt(tree, [...path, 'plugin']) === written ? peek([...path, 'plugin']) : written;
    // `slot: ${vars.settings}` was taken for a name, but gives the name and the options.
    const own = isMap(named) ? [...entriesIn(literal(named)), ...withChild(node, 'plugin', undefined).value] : [...node.value];
    const entries = new Map<Key, Node>(written && !isMap(named) ? [['plugin', written], ...own] : own);
    const plugin = catalog.find(slot, (isMap(named) ? entries.get('plugin') : named)?.value);
    if (!plugin) return { ...node, value: entries };
    const { wraps, combines } = plugin;
    const combined = combines === undefined ? undefined : entries.get(combines);
    if (combined) entries.set(combines!, parts(slot, [...path, combines!], combined));
    const filled = withDefaults({ ...node, value: entries }, plugin.schema) as MapNode;
    const inner = wraps === undefined ? undefined : childOf(filled, wraps);
    if (!inner || wraps === undefined || wrappers > 1) return filled;
    return withChild(filled, wraps, single(slot, [...path, wraps], inner, plugin.schema.properties?.[wraps], wrappers + 1));
  };

  const several = (slot: string, node: Node): Node => {
    const value = isInterpolation(node.value) ? literal(peek([slot])!) : node;
    const members = isList(value) ? membersOf(value, slot) : value;
    if (!isMap(members)) return node;
    return mapChildren(members, (options, name) => withDefaults(options, catalog.find(slot, name)?.schema ?? {}));
  };

  const filled = mapChildren(tree, (node, key) => {
    if (!isSlot(key)) return node;
    return holdsSeveral(key) ? several(key, node) : single(key, [key], node, CONFIG_SCHEMA.properties![key]);
  });
  return filled as MapNode;
}
