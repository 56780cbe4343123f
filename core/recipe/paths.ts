// Finds the paths in a config. No schema marks them, so that this holds for anyone's plugins: a key's name or a value's form tells.
import { existsSync } from 'node:fs';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { escapeInterpolation } from '../config/interpolation.js';
import { isContainer, isInterpolation, isMap, mapChildren, MISSING, pathText, type MapNode, type Node, type Path } from '../config/node.js';
import { isSlot } from './catalog.js';
import { withinStage } from './keys.js';

/** These hold a path, whether it exists or not. */
const PATH_KEY = /[._](file|dir|folder)s?$|^executor\.store$/;
/** In these a bare word is a path if it exists. Elsewhere that takes a slash or an extension. */
const WORD_KEY = /(^|[._])(model_name|from|root|corpus|questions|paths?)$/;
const LONGEST_PATH = 4096;

/** A text that may be a path. `suffix` is the `:Name` of `env.py:Name`. */
interface Mention {
  readonly path: string;
  readonly suffix: string;
  readonly key: string;
}

function mentionOf({ value }: Node, at: Path): Mention | undefined {
  if (typeof value !== 'string' || value === MISSING || value.length > LONGEST_PATH || /^$|^~|\p{Cc}/u.test(value)) return undefined;
  const key = pathText(withinStage(at));
  const isOption = isSlot(key.split('.')[0]) && at.at(-1) !== 'plugin';
  if (!isOption && !['run.dir', 'policy.model_name', 'from'].includes(key)) return undefined;
  const [, path = value, suffix = ''] = /^(.*\.\w+)(:\w+)$/.exec(value) ?? [];
  const isPath = PATH_KEY.test(key) || WORD_KEY.test(key) || (/[/\\]|\.\w+$/.test(path) && /\w/.test(path));
  // A URL or `bundled:name`; one letter is a drive.
  return isPath && !/^\w\w+:/.test(path) ? { path, suffix, key } : undefined;
}

/** `change` gives a mention's new path, or nothing to leave it. */
function mapPaths(tree: MapNode, change: (mention: Mention, node: Node) => string | undefined): MapNode {
  const visit = (node: Node, at: Path): Node => {
    if (isContainer(node)) return mapChildren(node, (child, key) => visit(child, isMap(node) ? [...at, key] : at));
    const mention = mentionOf(node, at);
    const path = mention && change(mention, node);
    return path === undefined ? node : { ...node, value: path + mention!.suffix };
  };
  return visit(tree, []) as MapNode;
}

/** With slashes on every platform, since it is written to lock files. */
export function pathFrom(directory: string, path: string): string {
  return relative(directory, path).split(sep).join('/') || '.';
}

export function liesIn(directory: string, path: string): boolean {
  const near = pathFrom(directory, path);
  return !/^\.\.(\/|$)/.test(near) && !isAbsolute(near);
}

/** What a config reads, if it is run in `directory`, that would move with that directory. Relative to it. */
export function pathsIn(tree: MapNode, directory: string, onlyRelative: boolean = false): string[] {
  const found = new Set<string>();
  mapPaths(tree, ({ path, key }) => {
    const whole = resolve(directory, path);
    const moves = !isAbsolute(path) || (!onlyRelative && liesIn(directory, whole));
    if (moves && key !== 'run.dir' && existsSync(whole)) found.add(pathFrom(directory, whole));
    return undefined;
  });
  return [...found];
}

/** A lock file's absolute paths into its directory, as `${recipe.dir:}` gives them, once that has moved or been copied to `now`. */
export function withMovedPaths(tree: MapNode, then: string, now: string): MapNode {
  return mapPaths(tree, ({ path }) => {
    const moved = isAbsolute(path) && liesIn(then, path) ? resolve(now, relative(then, path)) : undefined;
    return moved !== undefined && existsSync(moved) ? escapeInterpolation(moved) : undefined;
  });
}

/**
 * The overrides' relative paths, which were typed in `typed`, as seen from `directory`. It is called before interpolations are resolved,
 * so that they read the new paths, and after, for the paths that came from the environment.
 */
export function withTypedPaths(tree: MapNode, typed: string, directory: string, isResolved: boolean): MapNode {
  return mapPaths(tree, ({ path, suffix, key }, { origin, interpolation, previous }) => {
    const isTyped = isResolved ? interpolation?.reads.every(({ kind }) => kind !== 'key') : !isInterpolation(path);
    if (origin.kind !== 'override' || !isTyped || isAbsolute(path)) return undefined;
    const whole = resolve(typed, path);
    // One that only `directory` has must fail as it would have, and not be found there.
    if (!PATH_KEY.test(key) && !/^\.\.?[/\\]/.test(path) && !existsSync(whole) && !existsSync(resolve(directory, path))) return undefined;
    // The run's own file keeps the run's spelling, so that it is no changed setting.
    const before = typeof previous?.value === 'string' ? previous.value.slice(0, previous.value.length - suffix.length) : undefined;
    if (before !== undefined && resolve(directory, before) === whole) return before;
    const near = key === 'run.dir' || !liesIn(directory, whole) ? whole : pathFrom(directory, whole);
    // Without a slash it could be taken for a program or a hub model.
    const spelt = PATH_KEY.test(key) || /[/\\.]/.test(near) ? near : `./${near}`;
    return isResolved ? spelt : escapeInterpolation(spelt);
  });
}
