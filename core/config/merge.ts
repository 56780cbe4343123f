// Merges one layer of a config onto another by OmegaConf's rules. An application can add rules of its own as a `MergePolicy`.
import {
  isContainer, isInterpolation, isMap, keysIn, MISSING, pathText, succeed, type Key, type MapNode, type Node, type Path,
} from './node.js';
import { collecting, fail, originText } from './problem.js';
import { Resolution, type Environment } from './resolve.js';
import { suggestion } from './suggest.js';

/** What a policy makes of one key: merge `incoming` onto `onto` (or onto nothing), or remove the key. */
export type MergeStep = { readonly onto: Node | undefined; readonly incoming: Node } | 'remove';

/**
 * Rules of an application that knows its keys. With a policy, an override merges just as a file does, and needs no `+`:
 * judging keys is left to the application.
 */
export interface MergePolicy {
  /** Called for each key that a layer sets, outer keys first. Undefined leaves the key to Hydra's rules. */
  step(path: Path, current: Node | undefined, incoming: Node, root: Node): MergeStep | undefined;
}

export interface MergeOptions {
  readonly environment: Environment;
  readonly policy?: MergePolicy;
  /** Refuse keys that are not there yet. */
  readonly closed?: boolean;
}

export function failOnNewKey(path: Path, parent: Node | undefined, incoming: Node): never {
  const { origin } = incoming;
  const add = origin.kind === 'override' ? `to add it, write +${origin.text}` : undefined;
  const hints = [suggestion(String(path.at(-1)), keysIn(parent), 'its neighbours are'), add];
  return fail(origin, `${pathText(path)} is not in the config`, hints.filter(Boolean).join('\n  '));
}

export function failOnMixedContainers(path: Path, current: Node, incoming: Node): never {
  const [was, is] = isMap(current) ? ['map', 'list'] : ['list', 'map'];
  const message = `${pathText(path) || 'the config'} is a ${was} (${originText(current.origin)}), and a ${is} cannot be merged into it`;
  return fail(incoming.origin, message, `give a ${was}, or set it to null first`);
}

/** One layer's merge. It fills fresh maps from the top down, so that `root` shows what has been merged so far. */
class Merge {
  readonly root: MapNode;

  constructor(
    base: MapNode,
    layer: MapNode,
    private readonly options: MergeOptions,
  ) {
    const entries = new Map(base.value);
    this.root = { value: entries, origin: layer.origin };
    for (const [key, child] of layer.value) this.set(entries, [key], child);
  }

  private set(entries: Map<Key, Node>, path: Path, given: Node): void {
    const key = path.at(-1)!;
    const current = entries.get(key);
    const { policy, closed } = this.options;
    const step = policy?.step(path, current, given, this.root) ?? { onto: current, incoming: given };
    if (step === 'remove') return void entries.delete(key);
    const { incoming } = step;
    let { onto } = step;
    if (closed && !current) failOnNewKey(path, { value: entries, origin: given.origin }, incoming);
    if (onto && isInterpolation(onto.value) && (isContainer(incoming) || incoming.value === MISSING)) onto = this.referent(path) ?? onto;

    if (onto && incoming.value === MISSING) return void entries.set(key, onto);
    if (isContainer(onto) && isContainer(incoming) && isMap(onto) !== isMap(incoming)) failOnMixedContainers(path, onto, incoming);
    if (!isMap(incoming) || !(isMap(onto) || policy)) return void entries.set(key, succeed(current, incoming));
    const merged = new Map(isMap(onto) ? onto.value : []);
    entries.set(key, succeed(current, { ...incoming, value: merged }));
    for (const [childKey, child] of incoming.value) this.set(merged, [...path, childKey], child);
  }

  /** The map or list that the interpolation at `path` leads to, if that exists yet. */
  private referent(path: Path): Node | undefined {
    const resolution = new Resolution(this.root, { ...this.options.environment, warn: () => {} }, new WeakMap());
    const place = resolution.placeAt(path);
    const target = place && collecting([], () => resolution.follow(place));
    return target?.hasChildren ? target.node : undefined;
  }
}

/** Maps merge deeply; lists, scalars and null replace; `???` replaces nothing. */
export function merge(base: MapNode, layer: Node, options: MergeOptions): MapNode {
  if (!isMap(layer)) failOnMixedContainers([], base, layer);
  return new Merge(base, layer, options).root;
}
