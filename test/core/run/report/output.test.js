import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { OPENING, writeReport } from '#core/run/report/output.js';
import { startRecipe } from '../../../support/killed-run.js';
import { episodesOf, writeRun } from '../../../support/report-page.js';

const root = t.testdir();
const [a, b] = await Promise.all(['a', 'b'].map((name) => writeRun(join(root, name), { train: { after: episodesOf([1]) } })));
const read = (...path) => readFileSync(join(...path), 'utf8');
const own = `${OPENING} of a`;
writeReport(join(a, 'report.html'), own, [a]);

t.test("a comparison that is made in a run's folder leaves that run's report", async (t) => {
  t.match(await startRecipe(['report', '.', '../b'], { cwd: a }).ended, { code: 0, stdout: /a.comparison\.html\n$/ });
  t.match(read(a, 'comparison.html'), 'How the configs differ');
  symlinkSync(a, join(root, 'link'), 'junction');
  for (const [dir, dirs] of [[a, [a, b]], [a, [b]], [join(root, 'link'), [b]], [b, [a]]]) {
    t.throws(() => writeReport(join(dir, 'report.html'), OPENING, dirs), /that folder's own report\n.*--output/);
  }
  t.equal(read(a, 'report.html'), own);
});

t.test('only a report is replaced', async (t) => {
  const dir = join(root, 'mine');
  mkdirSync(join(dir, 'folder'), { recursive: true });
  const files = { 'empty.html': '', 'notes.md': `A report opens with ${OPENING}` };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  for (const name of readdirSync(dir)) t.throws(() => writeReport(join(dir, name), OPENING, [a]), /is not a report/, name);
  t.same(Object.keys(files).map((name) => read(dir, name)), Object.values(files));
  t.throws(() => writeReport(join(dir, 'absent', 'page.html'), OPENING, [a]), /page\.html cannot be written/);
  for (const page of ['first', 'second']) writeReport(join(dir, 'page.html'), OPENING + page, [a, b]);
  t.equal(read(dir, 'page.html'), `${OPENING}second`);
});
