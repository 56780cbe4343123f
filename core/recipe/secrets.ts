import type { RecipeConfig } from '../../schemas/options.js';
import { escapeInterpolation } from '../config/interpolation.js';
import { type Key, type MapNode, type Node, type Path, type Read, childOf, isContainer, isList, isMap, toPlain } from '../config/node.js';
import type { Environment } from '../config/resolve.js';
import { withoutPasswords } from '../passwords.js';
import type { Workings } from './workings.js';

/** A whole word of a name, so that `HF_TOKEN` and `apiKey` count, and `MAX_TOKENS` does not. */
const SECRET_WORD =
  /(?:^|_)(?:\w*(?:token|secret|password|passwd|apikey)|key|pass|passphrase|pat|auth|authorization|credentials?|cookie|dsn)(?:_|$)/i;

function isUrlWithSecret(text: string): boolean {
  return /^[a-z][\w+.-]*:\/\//i.test(text) && (/^[^/]*\/\/[^/\s]*@/.test(text) || withoutPasswords(text) !== text);
}

function namesSecret(name: Key | undefined): boolean {
  return SECRET_WORD.test(String(name).replace(/(?<=[a-z])(?=[A-Z])|-/g, '_'));
}

/**
 * A resolved config in which each value that a secret of the environment went into is its interpolation again, and a URL has no password.
 * With `escape`, all other text is written so that it resolves to itself. `scope` is all that the interpolations could read.
 */
export function withoutSecrets(tree: MapNode, variables: Environment['variables'], escape: boolean, scope: Node = tree): MapNode {
  const verdicts = new Map<Node, boolean>();

  const readsSecret = (read: Read, key: Key | undefined): boolean => {
    if (read.kind === 'env') return namesSecret(read.name) || namesSecret(key) || isUrlWithSecret(variables[read.name] ?? '');
    return read.kind === 'key' && isSecretAt(scope, read.path);
  };

  const isSecretAt = (node: Node | undefined, [key, ...rest]: Path): boolean => {
    const child = key === undefined ? undefined : childOf(node, key);
    if (!child) return false;
    return rest.length === 0 || child.interpolation ? holdsSecret(child, key) : isSecretAt(child, rest);
  };

  const holdsSecret = (node: Node, key: Key | undefined): boolean => {
    if (!verdicts.has(node)) {
      // `oc.dict.keys` may read the map that it stands in.
      verdicts.set(node, false);
      const below = isContainer(node) ? [...node.value.entries()].some(([inner, child]) => holdsSecret(child, inner)) : false;
      verdicts.set(node, below || (node.interpolation?.reads.some((read) => readsSecret(read, key)) ?? false));
    }
    return verdicts.get(node)!;
  };

  const rewrite = (node: Node, key?: Key): Node => {
    if (node.interpolation && holdsSecret(node, key)) return { ...node, value: node.interpolation.text };
    if (isMap(node)) return { ...node, value: new Map([...node.value].map(([inner, child]) => [inner, rewrite(child, inner)])) };
    if (isList(node)) return { ...node, value: node.value.map((item) => rewrite(item, key)) };
    if (typeof node.value !== 'string') return node;
    const text = isUrlWithSecret(node.value) ? withoutPasswords(node.value) : node.value;
    return escape || text !== node.value ? { ...node, value: escape ? escapeInterpolation(text) : text } : node;
  };

  return rewrite(tree) as MapNode;
}

/** A stage's config for printing and recording: a value made from a secret is its interpolation, whatever type the key has. */
export function shownConfig({ workings }: { readonly workings: Workings }, stage: { readonly name: string }): RecipeConfig {
  return toPlain(workings.stages.get(stage.name)!.tree) as RecipeConfig;
}

/** The same, with every stage's config under `stages`, where a key of `paper.sources` such as `stages.proposer.reward` finds it. */
export function comparedConfig(recipe: { readonly workings: Workings }, stage: { readonly name: string }): RecipeConfig {
  const stages = Object.fromEntries([...recipe.workings.stages.keys()].map((name) => [name, shownConfig(recipe, { name })]));
  return Object.assign(shownConfig(recipe, stage), { stages });
}
