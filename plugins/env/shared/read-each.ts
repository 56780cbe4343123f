import { InputError } from 'recipe-rl';
import type { BadRows, Row } from 'recipe-rl/env';

/** What `read` makes of each row. Those that it refuses are noted in `bad`. A file with no row at all is refused, with `ifEmpty`. */
export async function readEach<T>(rows: AsyncIterable<Row>, bad: BadRows, ifEmpty: string, read: (row: Row) => T): Promise<Awaited<T>[]> {
  const [items, before] = [[] as Awaited<T>[], bad.lines.length];
  for await (const row of rows) await bad.attempt(async () => items.push(await read(row)));
  if (items.length === 0 && bad.lines.length === before) throw new InputError(ifEmpty);
  return items;
}
