// Where a finding is reported: at a setting that the user wrote, if there is one, since that is what the user can change.
import { join, sep } from 'node:path';
import { packageRoot } from '../../base/paths.js';
import type { Node, Origin } from '../../config/node.js';
import { isSameSource } from '../composition.js';
import { DEFAULT } from '../fill-defaults.js';
import { settingAt } from '../keys.js';
import type { Recipe } from '../load.js';

const BUNDLED = join(packageRoot, 'recipes', sep);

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
