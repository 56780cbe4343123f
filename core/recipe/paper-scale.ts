// A recipe's stages at `scale=paper`: what a run's departures are measured from. A lock file records them as `lock.paper_scale`.
import { isDeepStrictEqual } from 'node:util';
import pickBy from 'lodash/pickBy.js';
import { RecipeError } from '../base/errors.js';
import {
  childOf, entriesIn, isMap, keysReadBy, mapChildren, MISSING, nodeAt, toPlain, withChild, type Key, type MapNode, type Node, type Path,
} from '../config/node.js';
import { isSlot, type Catalog } from './catalog.js';
import type { Composition, PaperScale } from './composition.js';
import { DEFAULT, fillDefaults } from './fill-defaults.js';
import { isRecipe, recipeNames, recipesNamed } from './find.js';
import type { RecipeSource } from './source.js';

/** Sections that alter no result by themselves. */
export const INERT_SECTIONS: readonly Key[] = ['recipe', 'paper', 'vars', 'run', 'executor', 'guard', 'logger'];

/** A plugin's option that says where a checkout, a server, a program or a secret is on this machine. */
export function isLocation(key: string): boolean {
  return isSlot(key.split('.')[0]) && /\.(root|(\w+_)?url|python|\w+_(key|token)_env|adapter_dir)$/.test(key);
}

const titleOf = (root: Node): unknown => nodeAt(root, ['paper', 'title'])?.value;

/** The file that names the paper. One that extends it and names none of its own is a variant, whose own keys depart. */
export function paperFile(source: RecipeSource): string {
  return (source.family.find(({ root }) => titleOf(root) !== undefined) ?? source.primary).path;
}

/** For a lock file that records no paper scale: the recipe with its paper's title, the one of its own name first. */
export function paperFileOfLock(source: RecipeSource, folders: readonly string[]): string | undefined {
  const { root } = source.primary;
  const [name, title] = [String(nodeAt(root, ['lock', 'name'])?.value), titleOf(root)];
  const hasTitle = (file: string): boolean => {
    try {
      return isRecipe(source.read(file)) && titleOf(source.read(file).root) === title;
    } catch (error) {
      if (error instanceof RecipeError) return false;
      throw error;
    }
  };
  return (title === undefined ? [name] : [name, ...recipeNames(folders)]).flatMap((each) => recipesNamed(each, folders)).find(hasTitle);
}

/** A value that follows a location, as a prompt that is read from the checkout does, is as much the user's. */
function withUsersValues(node: Node): Node {
  if (keysReadBy(node).some(isLocation)) return { ...node, value: MISSING };
  return isMap(node) ? mapChildren(node, withUsersValues) : node;
}

function withoutInert(tree: MapNode): MapNode {
  return INERT_SECTIONS.reduce((rest: MapNode, key) => withChild(rest, key, undefined), tree);
}

export function paperScaleOf({ stages }: Composition): PaperScale {
  return new Map([...stages].map(([name, { tree }]) => [name, withUsersValues(withoutInert(tree)) as MapNode]));
}

/** A plugin's defaults stay, since the lock file may be read without the plugin. */
function withoutDefaults(node: Node, path: Path = []): Node {
  if (!isMap(node) || isSlot(path[0])) return node;
  const kept = [...node.value].filter(([key, { origin }]) => origin !== DEFAULT || (path.length === 0 && isSlot(key)));
  return { ...node, value: new Map(kept.map(([key, child]) => [key, withoutDefaults(child, [...path, key])])) };
}

/** Each stage lists the sections in which it differs from the stage before it; null drops one. */
export function lockedPaperScale(scale: PaperScale): Record<string, unknown> {
  let before: Record<string, unknown> = {};
  const entries = [...scale].map(([name, tree]) => {
    const [own, earlier] = [toPlain(withoutDefaults(tree)) as Record<string, unknown>, before];
    const dropped = Object.keys(earlier).filter((key) => !(key in own));
    before = own;
    // The order of a slot's members counts.
    const isNew = (section: unknown, key: string): boolean =>
      !isDeepStrictEqual(section, earlier[key]) || String(Object.keys(section ?? {})) !== String(Object.keys(earlier[key] ?? {}));
    return [name, { ...Object.fromEntries(dropped.map((key) => [key, null])), ...pickBy(own, isNew) }];
  });
  return Object.fromEntries(entries);
}

export function paperScaleInLock(lock: Node, catalog: Catalog): PaperScale | undefined {
  const stages = childOf(lock, 'paper_scale');
  if (!isMap(stages)) return undefined;
  let sections: [Key, Node][] = [];
  const entries = [...stages.value].map(([name, own]): [string, MapNode] => {
    sections = [...new Map([...sections, ...entriesIn(own)])].filter(([, { value }]) => value !== null);
    const filled = fillDefaults({ value: new Map(sections), origin: own.origin }, catalog);
    return [String(name), withoutInert(filled)];
  });
  return new Map(entries);
}
