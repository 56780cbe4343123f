// Runs each tap file as `node <file>` does. tap's own command puts three module loaders into every test, and one into all its children.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './programs.js';

/** These stay beside their subjects' other tests, but run with the slow ones, so that `npm test` takes under 5 minutes. */
const DEFERRED = [
  ...['failures', 'bin/completion', 'bin/doctor', 'core/run/stage/gain', 'recipes/da-grpo', 'recipes/dr-zero', 'recipes/openadapt-grpo'],
  ...['plugins/env/miniwob/marks', 'plugins/env/mobilegym/scripted', 'plugins/sampler/openai'],
].map((name) => `test/${name}.test.js`);

const isSlow = (file) => file.startsWith('test/slow/') || DEFERRED.includes(file);
const isLong = (file) => file.startsWith('test/long/');

/** `timeout` is for one file, in seconds. A learning run needs every core. */
export const SUITES = {
  fast: { holds: (file) => !isSlow(file) && !isLong(file), jobs: 2, timeout: 300 },
  slow: { holds: isSlow, jobs: 2, timeout: 1200 },
  long: { holds: isLong, jobs: 1, timeout: 4 * 3600 },
};

export function filesOf(suite) {
  const files = readdirSync(join(root, 'test'), { recursive: true }).map((file) => `test/${file.replaceAll('\\', '/')}`);
  return files.filter((file) => file.endsWith('.test.js') && suite.holds(file)).sort();
}

/** Counts of assertions. */
export class Tally {
  passed = 0;
  failed = 0;
  skipped = 0;

  add({ passed = 0, failed = 0, skipped = 0 }) {
    this.passed += passed;
    this.failed += failed;
    this.skipped += skipped;
  }

  toString() {
    return `${this.passed} passed, ${this.failed} failed${this.skipped > 0 ? `, ${this.skipped} skipped` : ''}`;
  }
}

/** Counts the assertions of one TAP stream and its subtests, and notes the reasons for skips. */
function count(parser, tally, skips) {
  const skip = (reason) => {
    tally.skipped++;
    skips.add(reason);
  };
  parser.on('child', (child) => count(child, tally, skips));
  parser.on('plan', (plan) => {
    // The parser makes up this plan for an empty stream.
    const skipsFile = plan.end === 0 && !parser.parent && plan.comment !== 'no tests found';
    if (skipsFile && plan.comment) skip(plan.comment.replace(/^SKIP\s*/i, ''));
  });
  parser.on('assert', (result) => {
    const excuse = result.skip || result.todo;
    if (excuse) skip(excuse === true ? result.name : `${result.name}: ${excuse}`);
    else if (!result.closingTestPoint) tally[result.ok ? 'passed' : 'failed']++;
  });
}

/** A file that crashes, hangs or reports nothing counts as one failure. */
export async function runFile(file, timeout) {
  const { Parser } = await import('tap-parser');
  const tally = new Tally();
  const skips = new Set();
  const parser = new Parser();
  count(parser, tally, skips);
  const child = spawn(process.execPath, [file], {
    cwd: root,
    env: { ...process.env, TAP_TIMEOUT: String(timeout) },
    stdio: ['ignore', 'pipe', 'pipe'],
    // tap's own timeout names the test that hung, but cannot fire in a process that is stuck.
    timeout: timeout * 1500,
    killSignal: 'SIGKILL',
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  child.stdout.pipe(parser);
  // A process that the test left behind would hold the pipes open for ever.
  child.once('exit', () => setTimeout(() => [child.stdout, child.stderr].forEach((stream) => stream.destroy()), 5000).unref());
  const [code, signal] = await once(child, 'close');
  const reportedNothing = tally.passed + tally.skipped === 0;
  if (tally.failed === 0 && (code !== 0 || !parser.ok || reportedNothing)) {
    tally.failed++;
    output += `\n${file} ended with ${signal ?? `exit code ${code}`}${reportedNothing ? ' and no assertions' : ''}\n`;
  }
  return { tally, skips, output };
}

/** These train. Started last, one of them would leave the other core idle. */
const isLengthy = (file) => /^test\/(recipes|bin|core\/run)\/|^test\/failures/.test(file);

/** Prints a line for each file, and all the output of one that fails. */
export async function runSuite(suite, files = filesOf(suite)) {
  const total = new Tally();
  const queue = files.toSorted((a, b) => isLengthy(b) - isLengthy(a));
  const work = async () => {
    while (queue.length > 0) {
      const file = queue.shift();
      const started = performance.now();
      const { tally, skips, output } = await runFile(file, suite.timeout);
      const seconds = ((performance.now() - started) / 1000).toFixed(1);
      if (tally.failed > 0) console.log(output);
      console.log(`${tally.failed > 0 ? 'FAIL' : 'ok  '} ${file} (${tally}; ${seconds} s)`);
      for (const reason of skips) console.log(`       skipped: ${reason}`);
      total.add(tally);
    }
  };
  await Promise.all(Array.from({ length: suite.jobs }, work));
  return total;
}
