/**
 * A memo of bounded total weight. Entries live in two generations: when the young one is full it replaces the old one, and a
 * hit in the old one moves the entry back. That keeps what is in use, as an LRU cache does, at one look-up a hit.
 */
export class BoundedCache<Value> {
  private young = new Map<string, Value>();
  private old = new Map<string, Value>();
  private youngWeight = 0;

  constructor(
    private readonly capacity: number,
    private readonly weigh: (key: string, value: Value) => number,
  ) {}

  peek(key: string): Value | undefined {
    return this.young.get(key) ?? this.old.get(key);
  }

  get(key: string, compute: () => Value): Value {
    const hit = this.young.get(key);
    if (hit !== undefined) return hit;
    const value = this.old.get(key) ?? compute();
    const weight = this.weigh(key, value);
    if (weight > this.capacity / 2) return value;
    if (this.youngWeight + weight > this.capacity / 2) {
      this.old = this.young;
      this.young = new Map();
      this.youngWeight = 0;
    }
    this.young.set(key, value);
    this.youngWeight += weight;
    return value;
  }
}
