// For the verbs whose first argument may be a run: they work in that run's directory.
import { resolve } from 'node:path';
import { lockFileAt } from '../core/recipe/find.js';

/** The flags that name a path. */
const PATHS = ['out', 'output'];

export async function whereItRan(
  name: string,
  [ref, ...rest]: string[],
  flags: Record<string, unknown>,
  work: (args: string[], flags: never) => Promise<void>,
): Promise<void> {
  // A plain config is composed without loading the plugins.
  if (lockFileAt(resolve(ref!)) === undefined) return work([ref!, ...rest], flags as never);
  const [{ inRunDirectory }, { builtins }] = await Promise.all([import('../core/recipe/run-directory.js'), import('../plugins/index.js')]);
  const paths = Object.fromEntries(PATHS.flatMap((flag) => (typeof flags[flag] === 'string' ? [[flag, resolve(flags[flag])]] : [])));
  const options = { plugins: builtins, isPath: name === 'merge', progress: process.stderr };
  return inRunDirectory(ref!, options, (path) => work([path, ...rest], { ...flags, ...paths } as never));
}
