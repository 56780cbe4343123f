// Which values of a config are secrets, and what stands in their place in a lock file and wherever a config is shown.
import type { RecipeConfig } from '../../schemas/options.js';
import {
  anyOf, isCredential, looksSecret, namesSecret, noteSecretValue, noteSecretVariable, passwordsIn, secretVariables, withoutUrlSecrets,
} from '../base/secrets.js';
import { escapeInterpolation } from '../config/interpolation.js';
import {
  childOf, historyOf, isContainer, isList, isMap, mapChildren, toPlain, type Key, type MapNode, type Node, type Path, type Read,
} from '../config/node.js';
import type { Environment } from '../config/resolve.js';
import type { Composition } from './composition.js';

/** In place of a whole value. `***` could be a value of its own, such as a stop string. */
const HIDDEN_VALUE = '<secret>';

type Variables = Environment['variables'];

/** A text of several lines is a document, such as a prompt, and an address in it an example. */
function isDocument(text: string): boolean {
  return text.trimEnd().includes('\n');
}

/** One line of words may be a prompt or a command, so only what looks like a secret is one there. A password may hold spaces. */
function withoutLogins(text: string): string {
  if (isDocument(text)) return text;
  return /^(?:[\w+.:-]+\/\/[^@]*@)?\S*$/.test(text.trim()) ? withoutUrlSecrets(text) : withoutUrlSecrets(text, looksSecret);
}

/** Whether a secret's place in a URL is filled, with whatever. */
function hasLogin(value: Node['value'] | undefined): boolean {
  return typeof value === 'string' && !isDocument(value) && withoutUrlSecrets(value) !== value;
}

/** Whether the value of `key` reads a secret of the environment. */
function isSecretRead(read: Read, key: Key | undefined, variables: Variables): boolean {
  if (read.kind !== 'env') return false;
  const value = variables[read.name] ?? '';
  return namesSecret(read.name) || namesSecret(String(key)) || /^[a-z][\w+.-]*:\/\/[^/\s]*@/i.test(value) || hasLogin(value);
}

/** Has the secrets of a config hidden wherever they turn up from now on. Gives those that it spells out. */
function noteSecrets(node: Node, variables: Variables, key?: Key): string[] {
  for (const read of node.interpolation?.reads ?? []) {
    if (read.kind !== 'env' || !isSecretRead(read, key, variables)) continue;
    const value = variables[read.name] ?? '';
    const isText = /^(?:token|key)$/i.test(String(key)) && !namesSecret(read.name) && !looksSecret(value);
    // Of an address, only the login is a secret.
    if (!isText && !value.includes('://')) noteSecretVariable(read.name);
  }
  if (isMap(node)) return [...node.value].flatMap(([inner, child]) => noteSecrets(child, variables, inner));
  if (isList(node)) return node.value.flatMap((item) => noteSecrets(item, variables, key));
  const secrets = historyOf(node).flatMap(({ value }) => {
    if (typeof value !== 'string' || value.includes('${')) return [];
    return isCredential(String(key), value) ? [value] : withoutLogins(value) === value ? [] : passwordsIn(value);
  });
  secrets.forEach(noteSecretValue);
  return secrets;
}

/**
 * Turns text into a config's value in which a URL has no password, and a secret of the environment is a reference to its variable.
 * With `escape`, the rest is written so that it resolves to itself.
 */
export function referenceWriter(escape: boolean): (text: string) => string {
  const names = secretVariables();
  const pattern = new RegExp(`(${anyOf(names.keys())})`);
  return (text) => {
    const parts = withoutLogins(text).split(pattern);
    const written = parts.map((part, index) => {
      if (index % 2 === 1) return `\${oc.env:${names.get(part)}}`;
      // A backslash before the reference would escape it.
      return escape ? escapeInterpolation(part).replace(/(?<!\\)\\+$/, index < parts.length - 1 ? '$&$&' : '$&') : part;
    });
    return written.join('');
  };
}

/**
 * A resolved config in which each value that a secret went into is its interpolation again, and one that is written out is hidden.
 * With `escape`, all other text is written so that it resolves to itself. `scope` is all that the interpolations could read.
 */
export function withoutSecrets(tree: MapNode, variables: Variables, escape: boolean, scope: Node = tree): MapNode {
  const spelt = new Set([HIDDEN_VALUE, ...noteSecrets(tree, variables)]);
  const write = referenceWriter(escape);
  const verdicts = new Map<Node, boolean>();

  const isSpelt = ({ value }: Node): boolean => typeof value === 'string' && spelt.has(value);

  const readsSecret = (read: Read, key: Key | undefined, node: Node): boolean => {
    if (read.kind === 'key') return isSecretAt(scope, read.path);
    // A variable of any name may be a URL's password.
    return isSecretRead(read, key, variables) || (read.kind === 'env' && hasLogin(node.value) && !hasLogin(node.interpolation!.text));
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
      const own = node.interpolation ? node.interpolation.reads.some((read) => readsSecret(read, key, node)) : isSpelt(node);
      verdicts.set(node, below || own);
    }
    return verdicts.get(node)!;
  };

  const rewrite = (node: Node, key?: Key): Node => {
    if (node.interpolation && holdsSecret(node, key)) {
      const text = withoutLogins(node.interpolation.text);
      return { ...node, value: text, interpolation: { ...node.interpolation, text } };
    }
    if (typeof node.value !== 'string') return mapChildren(node, (child, inner) => rewrite(child, isMap(node) ? inner : key));
    const text = write(node.value);
    const value = isSpelt(node) && !/^\$\{oc\.env:\w+\}$/.test(text) ? HIDDEN_VALUE : text;
    return value === node.value ? node : { ...node, value };
  };

  return rewrite(tree) as MapNode;
}

/** Tells whether `withoutSecrets` would hide anything in a tree. It is quick where trees share their parts, as the points of a sweep do. */
export function secretFinder(variables: Variables): (tree: Node) => boolean {
  const write = referenceWriter(false);
  const clean = new WeakSet<object>();
  const find = (node: Node, key?: Key): boolean => {
    const reads = node.interpolation?.reads ?? [];
    if (reads.some((read) => read.kind === 'env' && variables[read.name] && isSecretRead(read, key, variables))) return true;
    if (typeof node.value === 'string') return write(node.value) !== node.value || isCredential(String(key), node.value);
    if (!isContainer(node) || clean.has(node.value)) return false;
    for (const [inner, child] of node.value.entries()) if (find(child, isMap(node) ? inner : key)) return true;
    clean.add(node.value);
    return false;
  };
  return find;
}

/** True for a value from which `withoutSecrets` has taken a secret that nothing can resolve again. */
export function lostSecret(value: unknown): boolean {
  if (typeof value !== 'string') return false;
  return value === HIDDEN_VALUE || (!isDocument(value) && /:\/\/(?:\S*[:=])?\*{3}(?![^\s@&#'"])/.test(value));
}

/** A stage's config for printing and recording: a value made from a secret is its interpolation, whatever type the key has. */
export function shownConfig({ composition }: { readonly composition: Composition }, stage: { readonly name: string }): RecipeConfig {
  return toPlain(composition.stages.get(stage.name)!.tree) as RecipeConfig;
}
