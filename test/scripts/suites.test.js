import { join } from 'node:path';
import t from 'tap';
import { filesOf, runFile, SUITES } from '../../scripts/suites.js';

const cases = [
  ['nested assertions', "t.pass(); t.test('a', async (t) => { t.pass(); t.test('b', async (t) => t.pass()); });", '3 passed, 0 failed'],
  ['a failure', "t.test('a', async (t) => { t.pass(); t.fail(); });", '1 passed, 1 failed'],
  ['skips', "t.pass(); t.test('a', { skip: 'x' }); t.test('b', async (t) => t.plan(0, 'y'));", '1 passed, 0 failed, 2 skipped'],
  ['a skipped file', "t.plan(0, 'no browser');", '0 passed, 0 failed, 1 skipped'],
  ['a crash', "t.pass(); t.end(); setTimeout(() => process.kill(process.pid, 'SIGKILL'), 50);", '1 passed, 1 failed'],
  ['a missing import', "import './absent.js';", '0 passed, 1 failed'],
  ['no assertions', '', '0 passed, 1 failed'],
];
const dir = t.testdir({
  ...Object.fromEntries(cases.map(([, code], i) => [`${i}.js`, `import t from 'tap'; ${code}`])),
  'stuck.js': 'for (;;);',
});
for (const [i, [name, , expected]] of cases.entries()) t.equal(String((await runFile(join(dir, `${i}.js`), 60)).tally), expected, name);
t.equal(String((await runFile(join(dir, 'stuck.js'), 0.2)).tally), '0 passed, 1 failed', 'a stuck file');

const all = filesOf({ holds: () => true });
t.strictSame(Object.values(SUITES).flatMap(filesOf).sort(), all, 'every test file is in exactly one suite');
