import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { root } from '../../scripts/programs.js';
import { writeFolder } from '../support/config-files.js';

const COMPILER = { 'node_modules/typescript/bin/tsc': 'console.log("<tsc>");' };
const SOURCES = { 'tsconfig.json': '{}' };

// As the real `npm ci` does, it installs the compiler and then runs the prepare script.
const NPM = `import { cpSync } from 'node:fs';
console.log('<npm ' + process.argv[2] + '>');
cpSync('registry/node_modules', 'node_modules', { recursive: true });
process.env.npm_command = 'ci';
await import('./scripts/prepare.js');`;

for (const [name, files, command, status, steps] of [
  ['after npm ci, it builds', { ...SOURCES, ...COMPILER }, 'ci', 0, ['<tsc>']],
  ['packing a fresh clone installs, and builds once', SOURCES, 'pack', 0, ['<npm ci>', '<tsc>']],
  ['a failed build fails', { ...SOURCES, 'node_modules/typescript/bin/tsc': 'process.exit(2);' }, 'ci', 1, null],
  ['without the compiler, it fails', SOURCES, 'ci', 1, null],
  ['unless there is a build', { ...SOURCES, 'dist/index.js': '' }, 'ci', 0, null],
  ['in an installed copy, it does nothing', {}, 'install', 0, null],
]) {
  await t.test(name, async (t) => {
    const registry = { 'registry/node_modules/typescript/bin/tsc': Object.values(COMPILER)[0] };
    const cwd = writeFolder(t, { 'package.json': '{"type": "module"}', 'npm-cli.js': NPM, ...registry, ...files });
    cpSync(join(root, 'scripts'), join(cwd, 'scripts'), { recursive: true });
    const env = { ...process.env, npm_command: command, npm_execpath: join(cwd, 'npm-cli.js') };
    const result = spawnSync(process.execPath, ['scripts/prepare.js'], { cwd, env, encoding: 'utf8' });
    t.strictSame([result.status, result.stderr.match(/<[\w ]+>/g)], [status, steps], result.stderr.trim().split('\n')[0]);
  });
}
