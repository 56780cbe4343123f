// Ten times the steps of the laptop run, at a sixth of its batch.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { launchBrowser } from '#plugins/shared/browser/launch.js';

const STEPS = 800;
setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

/** Megabytes and open files, of this process and of all below it. */
function usage() {
  collect();
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,rss=,comm='], { encoding: 'utf8' }).trim().split('\n');
  const all = rows.map((row) => row.trim().split(/\s+/)).filter((row) => row[3] !== 'ps');
  const below = (pid) => all.filter(([, parent]) => parent === pid).flatMap((row) => [row, ...below(row[0])]);
  const children = below(String(process.pid));
  const { heapUsed, rss } = process.memoryUsage();
  return {
    heap: heapUsed / 1e6,
    own: rss / 1e6,
    children: children.reduce((sum, row) => sum + row[2] / 1e3, 0),
    processes: children.length,
    files: readdirSync('/proc/self/fd').length,
    handles: process.getActiveResourcesInfo().length,
  };
}

t.test('memory and handles stay flat, and the report stays small', { skip: process.platform !== 'linux' && 'reads /proc' }, async (t) => {
  const dir = t.testdir();
  const samples = [];
  const watch = ({ history }) => void (history.length % 20 === 0 && samples.push(usage()));
  const probe = definePlugin({ slot: 'guard', name: 'probe', schema: {}, create: () => ({ watch }) });
  const overrides = [
    `grpo.max_num_steps=${STEPS}`,
    'grpo.num_prompts_per_step=2',
    'optimizer.lr=1e-5',
    'guard.probe={}',
    `run.dir='${dir}'`,
  ];
  const { summary } = await run('mobilegym-sim2real', overrides, { plugins: [probe] });
  t.same([summary.status, summary.steps], ['completed', STEPS], 'no guard raises a false alarm');

  // The first quarter fills the caches, which are bounded.
  const peak = (quarter, name) => Math.max(...samples.slice(10 * quarter, 10 * quarter + 10).map((sample) => sample[name]));
  for (const name of Object.keys(samples[0])) {
    const peaks = [0, 1, 2, 3].map((quarter) => peak(quarter, name));
    t.ok(peaks[3] <= 1.15 * peaks[1] + 2, `${name}, by quarter: ${peaks.map(Math.round).join(', ')}`);
  }

  const file = join(dir, 'report.html');
  const { browser, close } = await launchBrowser();
  t.teardown(close);
  const page = await browser.newPage();
  await page.goto(pathToFileURL(file).href);
  const milliseconds = await page.evaluate(() => performance.getEntriesByType('navigation')[0].loadEventStart);
  const { size } = statSync(file);
  t.ok(size < 12e6 && (await page.$('#scene img')), `the report has ${size} bytes, and opened in ${Math.round(milliseconds)} ms`);
});
