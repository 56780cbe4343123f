export type Limiter = <T>(work: () => Promise<T>) => Promise<T>;

/** Lets at most `size` pieces of work be under way at once. They begin in the order in which they came, so `limiter(1)` is a queue. */
export function limiter(size: number): Limiter {
  // Below 0, it counts those that wait.
  let free = size;
  const waiting: (() => void)[] = [];
  const release = (): void => {
    free++;
    waiting.shift()?.();
  };
  return (work) => {
    const result = new Promise<void>((begin) => (free-- > 0 ? begin() : waiting.push(begin))).then(work);
    result.then(release, release);
    return result;
  };
}
