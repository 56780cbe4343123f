import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot } from '#core/base/paths.js';

/** Rejects with `code` and `stderr` when the command fails. */
export function recipe(...args) {
  return promisify(execFile)(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), ...args], { maxBuffer: 2 ** 26 });
}

/** Runs a verb with `dir` as its run folder, and gives the summary. */
export async function summaryOf(dir, ...args) {
  await recipe(...args, `run.dir=${JSON.stringify(dir)}`);
  return JSON.parse(readFileSync(join(dir, 'summary.json'), 'utf8'));
}
