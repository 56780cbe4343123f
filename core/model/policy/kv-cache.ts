// The key-value cache. It lies on the device in pages of one token, and a prefix tree on the host says which token has which page.
// A path stays in the cache while somebody holds its end, so an episode's next prompt finds its earlier turns there.
// A recurrent layer's state is as large as thousands of tokens' keys, so it is kept only after the tokens that are held.
import range from 'lodash/range.js';
import type { Backend } from '../../tensor/backend/backend.js';
import type { TensorType } from '../../tensor/data.js';
import type { Limits } from './policy.js';
import type { TokenNode } from './prefix-tree.js';

/** The page that padding writes to. No token has it. */
export const SPARE_PAGE = 0;
/** The page of states that stays zeros: what a sequence starts from. */
export const EMPTY_STATE = 1;
const GROWTH = 1.5;

/** Lends the rows of some tensors on the device. */
class Pages {
  private capacity = 0;
  private free: number[] = [];

  /** `tensors` has a page of each. The first `reserved` are never lent. It grows beyond `limit` only if one batch needs that. */
  constructor(
    private readonly backend: Backend,
    readonly tensors: ReadonlyMap<string, TensorType>,
    private readonly reserved: number,
    readonly limit = Infinity,
  ) {}

  get isAllocated(): boolean {
    return this.capacity > 0;
  }

  get used(): number {
    return Math.max(0, this.capacity - this.reserved) - this.free.length;
  }

  /** Free pages. `later` more will be asked for soon. */
  async take(count: number, later = 0): Promise<number[]> {
    if (count > this.free.length) {
      const needed = this.reserved + this.used + count;
      await this.growTo(Math.ceil(Math.max(needed, Math.min(Math.max(needed + later, GROWTH * this.capacity), this.limit))));
    }
    return this.free.splice(this.free.length - count).reverse();
  }

  giveBack(page: number): void {
    this.free.push(page);
  }

  async clear(): Promise<void> {
    const { isAllocated } = this;
    [this.capacity, this.free] = [0, []];
    if (isAllocated) await this.backend.free([...this.tensors.keys()]);
  }

  /** New pages are zeros: attention multiplies a key that it hides by 0, which would not hide a NaN. */
  private async growTo(capacity: number): Promise<void> {
    const { backend, tensors, capacity: old } = this;
    this.capacity = capacity;
    this.free = [...range(capacity - 1, Math.max(old, this.reserved) - 1, -1), ...this.free];
    if (old > 0) return backend.grow([...tensors.keys()], capacity);
    await backend.zero(Object.fromEntries([...tensors].map(([name, { shape, dtype }]) => [name, { shape: [capacity, ...shape], dtype }])));
  }
}

export class KeyValueCache {
  readonly pages: Pages;
  /** Of a recurrent model. */
  readonly states?: Pages;

  /** `pages` has a page of each layer's keys and of its values, and `states` one of each recurrent state. */
  constructor(
    readonly root: TokenNode,
    backend: Backend,
    tensors: Readonly<Record<'pages' | 'states', ReadonlyMap<string, TensorType>>>,
    limits?: Limits,
  ) {
    this.pages = new Pages(backend, tensors.pages, SPARE_PAGE + 1, limits?.cachedTokens);
    if (tensors.states.size > 0) this.states = new Pages(backend, tensors.states, EMPTY_STATE + 1, limits?.cachedStates);
  }

  hasRoom(tokens: number, sequences: number): boolean {
    const { pages, states } = this;
    return pages.used + tokens <= pages.limit && (!states || states.used + sequences <= states.limit);
  }

  /** The last token, on the path to `node`, after which the model can go on. */
  resumable(node: TokenNode): TokenNode {
    while (this.states && node.parent && node.state < 0) node = node.parent;
    return node;
  }

  pin(node: TokenNode): TokenNode {
    node.pins++;
    return node;
  }

  /** Frees the part of its path that nobody else needs. */
  release(node: TokenNode): void {
    if (--node.pins === 0) this.dropState(node);
    for (; node.parent && node.pins === 0 && node.children.length === 0; node = node.parent) {
      node.parent.children.splice(node.parent.children.indexOf(node), 1);
      if (node.slot >= 0) this.pages.giveBack(node.slot);
    }
  }

  /**
   * For sequences that each pin one of `ends`, and are about to leave it: the state that each starts from, and one for it to write.
   * A step reads all states before it writes any, so those that nobody else needs are lent again.
   */
  async moveOn(ends: readonly TokenNode[]): Promise<{ from: number; to: number }[] | undefined> {
    if (!this.states) return undefined;
    const starts = ends.map(({ state }) => state);
    for (const end of ends) if (end.pins === ends.filter((other) => other === end).length) this.dropState(end);
    return (await this.states.take(ends.length)).map((to, at) => ({ from: starts[at]!, to }));
  }

  /** Forgets every token, and gives the memory back. */
  async clear(): Promise<void> {
    this.root.children.length = 0;
    await Promise.all([this.pages.clear(), this.states?.clear()]);
  }

  private dropState(node: TokenNode): void {
    if (node.state >= 0) this.states!.giveBack(node.state);
    node.state = -1;
  }
}
