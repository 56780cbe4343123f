import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

export const compiler = join(root, 'node_modules', 'typescript', 'bin', 'tsc');

/** Set-up cannot go on; the message says what to do. */
export class SetupError extends Error {}

/** Runs a program in the repository, and says whether it succeeded. Its output goes to stderr: stdout is for results. */
export function run(program, args, options = {}) {
  return spawnSync(program, args, { cwd: root, stdio: ['ignore', 2, 2], ...options }).status === 0;
}

export function tsc(args = []) {
  return run(process.execPath, [compiler, ...args]);
}

/** On Windows `npm` is a batch file, which only a shell can start; under npm, its script is known. */
export function npm(args, env = {}) {
  const options = { env: { ...process.env, ...env } };
  const script = process.env.npm_execpath;
  if (script?.endsWith('npm-cli.js')) return run(process.execPath, [script, ...args], options);
  return run('npm', args, { ...options, shell: process.platform === 'win32' });
}
