// The key-value cache. It lies on the device in pages of one token, and a prefix tree on the host says which token has which page.
// A path stays in the cache while somebody holds its end, so an episode's next prompt finds its earlier turns there.
import range from 'lodash/range.js';
import type { Backend } from '../../tensor/backend/backend.js';
import type { TensorType } from '../../tensor/data.js';
import type { TokenNode } from './prefix-tree.js';

/** The page that padding writes to. No token has it. */
export const SPARE_PAGE = 0;
const GROWTH = 1.5;

export class KeyValueCache {
  private capacity = 0;
  private free: number[] = [];

  /** `tensors` has a page of each layer's keys and of its values. It grows beyond `limit` pages only if one batch needs that. */
  constructor(
    readonly root: TokenNode,
    private readonly backend: Backend,
    private readonly tensors: ReadonlyMap<string, TensorType>,
    readonly limit = Infinity,
  ) {}

  get isAllocated(): boolean {
    return this.capacity > 0;
  }

  /** In pages. */
  get used(): number {
    return Math.max(0, this.capacity - 1) - this.free.length;
  }

  hold(node: TokenNode): TokenNode {
    node.holders++;
    return node;
  }

  /** Frees the part of its path that nobody else needs. */
  release(node: TokenNode): void {
    node.holders--;
    for (; node.parent && node.holders === 0 && node.children.length === 0; node = node.parent) {
      node.parent.children.splice(node.parent.children.indexOf(node), 1);
      if (node.slot >= 0) this.free.push(node.slot);
    }
  }

  /** Free pages. `later` more will be asked for soon. */
  async take(count: number, later = 0): Promise<number[]> {
    if (count > this.free.length) {
      const needed = 1 + this.used + count;
      await this.growTo(Math.ceil(Math.max(needed, Math.min(Math.max(needed + later, GROWTH * this.capacity), this.limit))));
    }
    return this.free.splice(this.free.length - count).reverse();
  }

  giveBack(page: number): void {
    this.free.push(page);
  }

  /** Forgets every token, and gives the memory back. */
  async clear(): Promise<void> {
    const { isAllocated } = this;
    [this.root.children.length, this.capacity, this.free] = [0, 0, []];
    if (isAllocated) await this.backend.free([...this.tensors.keys()]);
  }

  /** New pages are zeros: attention multiplies a key that it hides by 0, which would not hide a NaN. */
  private async growTo(capacity: number): Promise<void> {
    const { backend, tensors, capacity: old } = this;
    this.capacity = capacity;
    this.free = [...range(capacity - 1, Math.max(old, SPARE_PAGE + 1) - 1, -1), ...this.free];
    if (old > 0) return backend.grow([...tensors.keys()], capacity);
    await backend.zero(Object.fromEntries([...tensors].map(([name, { shape, dtype }]) => [name, { shape: [capacity, ...shape], dtype }])));
  }
}
