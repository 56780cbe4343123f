import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';

const folder = resolve(packageRoot, process.env.RECIPE_CONFORMANCE ?? '../shared/conformance');
const runner = join(folder, 'run-cases.mjs');
const skip = !existsSync(runner) && `no conformance suite in ${folder}: set RECIPE_CONFORMANCE to its folder`;

for (const cases of ['cases.jsonl', 'real.jsonl']) {
  t.test(`recipe compose passes ${cases}`, { skip }, async (t) => {
    const command = [process.execPath, join(packageRoot, 'dist/bin/recipe.js')];
    const { status, stdout, stderr } = spawnSync(process.execPath, [runner, join(folder, cases), '--', ...command], { encoding: 'utf8' });
    t.match(stdout + stderr, /^[1-9]\d* passed, 0 failed\n$/, stdout.trim().split('\n').at(-1));
    t.equal(status, 0);
  });
}
