// No probe can tell a light fine-tune from its base, so a server must show by its path that it holds weights that a run has trained.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InputError } from 'recipe-rl';
import { CHECKPOINT_RECORD, runOf, TRAINED_ON } from 'recipe-rl/experimental';
import type { ModelCard } from './server.js';

/** `dir` is the policy's model. Only the end of a path counts, since the server may have it under another mount, or relative. */
export function checkServesTrained(dir: string, { id, root }: ModelCard): void {
  if (![CHECKPOINT_RECORD, TRAINED_ON].some((name) => existsSync(join(dir, name)))) return;
  const folder = resolve(dir);
  // <run>/checkpoints/step-N, or a merged model's own name.
  const depth = runOf(folder) === undefined ? 1 : 3;
  const endOf = (path: string): string => path.split(/[\\/]+/).filter(Boolean).slice(-depth).join('/');
  const served = typeof root === 'string' ? root : id;
  if (endOf(served) === endOf(folder)) return;
  throw new InputError(
    `the server holds ${JSON.stringify(served)}, but the policy's weights are the trained ones in ${folder}\n` +
      '  start the server on that folder, or set sampler=local; sampler.model evaluates whatever it serves, under its name there',
  );
}
