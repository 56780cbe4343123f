import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '#core/base/paths.js';

/** Checks that `models/<name>` holds what its recipe's describe-model.js writes. */
export async function describedAs(t, name) {
  const dir = t.testdir();
  execFileSync(process.execPath, [join(packageRoot, 'recipes', name, 'describe-model.js'), dir]);
  const read = (...path) => readFileSync(join(...path), 'utf8').replaceAll('\r\n', '\n');
  t.ok(readdirSync(dir).length > 0);
  for (const file of readdirSync(dir)) t.ok(read(packageRoot, 'models', name, file) === read(dir, file), file);
}
