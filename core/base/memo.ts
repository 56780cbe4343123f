import { LRUCache } from 'lru-cache';

/** Remembers computed values up to a total size, in any unit, and drops those that were used least recently. */
export class BoundedCache<Value extends NonNullable<unknown>> {
  private readonly entries: LRUCache<string, Value>;

  constructor(capacity: number, sizeOf: (key: string, value: Value) => number) {
    // The library takes only positive whole sizes.
    const whole = (size: number): number => Math.min(Math.max(1, Math.ceil(size)), Number.MAX_SAFE_INTEGER);
    this.entries = new LRUCache({ maxSize: whole(capacity), sizeCalculation: (value, key) => whole(sizeOf(key, value)) });
  }

  peek(key: string): Value | undefined {
    return this.entries.get(key);
  }

  get(key: string, compute: () => Value): Value {
    let value = this.entries.get(key);
    if (value === undefined) this.entries.set(key, (value = compute()));
    return value;
  }
}
