import { join, sep } from 'node:path';
import { packageRoot } from '../../base/paths.js';
import { childOf, nodeAt, type Node, type Origin } from '../../config/node.js';
import { isSameSource } from '../composition.js';
import { DEFAULT } from '../fill-defaults.js';
import type { Recipe } from '../load.js';

const BUNDLED = join(packageRoot, 'recipes', sep);

/** The node that says where a dotted key was set. A slot is set where its plugin is named. */
export function settingAt(tree: Node, key: string): Node | undefined {
  const node = nodeAt(tree, key.split('.'));
  return childOf(node, 'plugin') ?? node;
}

/** True for an override and for the user's own recipe files: not for built-in recipes, lock files, site defaults or a schema. */
export function isUsers({ file, composition }: Recipe, origin: Origin | undefined): boolean {
  if (origin?.kind !== 'file') return origin?.kind === 'override';
  return !origin.file.startsWith(BUNDLED) && !isSameSource(origin, composition.site) && !(composition.lock && origin.file === file);
}

/** Where to report a finding about several keys: at the one that the user most likely changed last. */
export function blame(recipe: Recipe, tree: Node, keys: readonly string[]): Origin {
  const origins = keys.flatMap((key) => settingAt(tree, key)?.origin ?? []).filter((origin) => origin !== DEFAULT);
  return origins.find(({ kind }) => kind === 'override') ?? origins.find((origin) => isUsers(recipe, origin)) ?? origins[0] ?? tree.origin;
}
