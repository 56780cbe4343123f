// `node scripts/test.js <suite> [part of a path …]`: set-up, then the suite's files whose paths hold one of the parts.
import { setUp } from './setup.js';
import { filesOf, runSuite, SUITES } from './suites.js';

const [name, ...parts] = process.argv.slice(2);
const suite = SUITES[name];
const files = filesOf(suite).filter((file) => parts.length === 0 || parts.some((part) => file.includes(part.replaceAll('\\', '/'))));
if (files.length === 0) {
  console.error(`The ${name} suite has no test file that matches ${parts.join(' or ') || '*.test.js'}.`);
  process.exit(2);
}
if (!(await setUp())) process.exit(1);

const tally = await runSuite(suite, files);
console.log(String(tally));
process.exitCode = tally.failed > 0 ? 1 : 0;
