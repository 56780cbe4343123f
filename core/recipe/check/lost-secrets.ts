// A lock file does not have a secret that the recipe spelt out, so what goes on from it must be given the secret again.
import get from 'lodash/get.js';
import { escapeInterpolation } from '../../config/interpolation.js';
import { pathText, walk, type Node } from '../../config/node.js';
import { quote } from '../../config/override.js';
import type { Problem } from '../../config/problem.js';
import { Catalog, schemaAt, schemaOf } from '../catalog.js';
import { isRead, keysRead } from '../keys.js';
import type { Recipe, Stage } from '../load.js';
import { lostSecret } from '../secrets.js';

/** No plugin reads these. */
const UNNEEDED = /^(paper\.|from$)/;

/** The values whose secrets a stage's record lacks, with what they really are. */
function hiddenValues({ composition, plugins }: Recipe, stage: Stage): { key: string; node: Node; value: unknown }[] {
  const { tree } = composition.stages.get(stage.name)!;
  const read = keysRead([tree]);
  return walk(tree).flatMap(([path, node]) => {
    if (!lostSecret(node.value) || schemaAt(schemaOf(tree, new Catalog(plugins)), path)?.optionalSecret) return [];
    const key = pathText(path);
    const isNeeded = !UNNEEDED.test(key) && (path[0] !== 'vars' || isRead(key, read));
    return isNeeded ? [{ key, node, value: get(stage.config, path.map(String)) }] : [];
  });
}

/** The keys of a stage that still lack the secret that their lock file hides. */
export function lostSecrets(recipe: Recipe, stage: Stage): (Problem & { readonly key: string })[] {
  if (!recipe.composition.lock) return [];
  return hiddenValues(recipe, stage)
    .filter(({ node, value }) => node.origin.kind === 'file' && lostSecret(value))
    .map(({ key, node }) => ({
      key,
      origin: node.origin,
      message: `${key} held a secret, which the lock file does not record`,
      hint: `give it again, as ${key}=…; a secret that comes from \${oc.env:NAME} need not be`,
    }));
}

/** The overrides that give a lock file of `recipe` its secrets back. */
export function secretOverrides(recipe: Recipe): string[] {
  return recipe.stages.flatMap((stage) => {
    const prefix = recipe.stages.length > 1 ? `stages.${stage.name}.` : '';
    return hiddenValues(recipe, stage).map(({ key, value }) => `${prefix}${key}=${quote(escapeInterpolation(String(value)))}`);
  });
}
