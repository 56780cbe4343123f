import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { writeAtomically } from '#core/base/files.js';
import { initProject } from '#core/recipe/editor/init.js';
import { writeNew } from '#core/recipe/new-file.js';
import { givenDestination } from '#core/run/folder/layout.js';
import { builtins } from '#plugins/index.js';
import schema from '../../dist/bin/schema.js';
import { writeFolder } from '../support/config-files.js';

function contentsOf(dir) {
  const text = (path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path, 'utf8');
  return Object.fromEntries(readdirSync(dir, { recursive: true }).map((name) => [name, text(join(dir, name))]));
}

async function changesNothing(t, dir, work, message) {
  const before = contentsOf(dir);
  await t.rejects(async () => work(), { exitCode: 2, message });
  t.strictSame(contentsOf(dir), before);
}

t.test('schema replaces only a schema that it wrote', async (t) => {
  const dir = writeFolder(t, { 'mine.yaml': 'recipe: 1\n', 'mine.json': '{"$comment": "mine"}', 'empty.json': '' });
  const write = (name) => schema([], { output: join(dir, name) });
  for (const name of ['mine.yaml', 'mine.json']) await changesNothing(t, dir, () => write(name), /is not a schema that recipe wrote/);
  await write('new/schema.json');
  const text = readFileSync(join(dir, 'new/schema.json'), 'utf8');
  writeFileSync(join(dir, 'older.json'), JSON.stringify({ ...JSON.parse(text), definitions: {} }));
  for (const name of ['older.json', 'empty.json']) {
    await write(name);
    t.equal(readFileSync(join(dir, name), 'utf8'), text, name);
  }
});

t.test('an init or a conversion that is refused leaves nothing', async (t) => {
  const dir = writeFolder(t, { '.vscode': 'a file', 'mine.yaml': 'a: 1' });
  await changesNothing(t, dir, () => initProject(dir, builtins), /a file stands where its folder should be/);
  await changesNothing(t, dir, () => writeNew(join(dir, 'mine.yaml'), ''), /exists already/);
  await changesNothing(t, dir, () => writeNew(join(dir, 'new/folder', 'x'.repeat(300)), ''), /cannot write/);
});

t.test("run.dir may hold the user's files, but none that a run would replace or read", async (t) => {
  for (const name of ['report.html', 'tasks/train.jsonl', 'logs/mlflow/run_id', 'logs/tensorboard/events', 'summary.json', 'episodes/a']) {
    const dir = writeFolder(t, { [name]: 'mine' });
    await changesNothing(t, dir, () => givenDestination(dir, builtins).claim(), /which a run would take for its own/);
  }
  const dir = writeFolder(t, { 'logs/job.out': 'mine', 'notes.md': 'mine', 'report.html.partial': 'mine' });
  const late = givenDestination(dir);
  givenDestination(dir).claim().release();
  writeAtomically(join(dir, 'report.html'), 'the report');
  t.strictSame(Object.values(contentsOf(dir)).filter(Boolean).sort(), ['mine', 'mine', 'mine', 'the report']);
  t.throws(() => late.claim(), { exitCode: 2 }, 'a file that came after the first look');

  if (process.platform === 'win32') return;
  const linked = writeFolder(t, {});
  symlinkSync(join(dir, 'absent'), join(linked, 'metrics.jsonl'));
  t.throws(() => givenDestination(linked), /holds metrics.jsonl/, 'a broken link');
});
