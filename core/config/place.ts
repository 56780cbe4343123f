import { type Key, type Node, type Read, childOf, isContainer, isList, pathText } from './node.js';
import type { ConfigError } from './problem.js';

/** A node at one position in a tree, with what has been worked out about it. A shared node has a place for each position. */
export class Place {
  /** Where its interpolation leads. */
  target?: Place | ConfigError | 'pending';
  resolved?: Node | 'pending';
  readonly reads: Read[] = [];
  private children?: Map<Key, Place>;

  constructor(
    readonly node: Node,
    readonly parent?: Place,
    readonly key?: Key,
    /** A resolver's result: its text is not interpolated again. */
    readonly literal: boolean = false,
  ) {}

  get path(): Key[] {
    return this.parent && this.key !== undefined ? [...this.parent.path, this.key] : [];
  }

  get name(): string {
    return pathText(this.path) || 'the config';
  }

  get root(): Place {
    return this.parent?.root ?? this;
  }

  get hasChildren(): boolean {
    return isContainer(this.node) && !this.literal;
  }

  child(key: Key): Place | undefined {
    const node = childOf(this.node, key);
    if (!node) return undefined;
    const canonical = isList(this.node) ? Number(key) : key;
    this.children ??= new Map();
    let place = this.children.get(canonical);
    if (!place) this.children.set(canonical, (place = new Place(node, this, canonical)));
    return place;
  }

  isWithin(other: Place): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }
}
