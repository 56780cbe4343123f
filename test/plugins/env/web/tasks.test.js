import { join } from 'node:path';
import { BadRows } from 'recipe-rl/env';
import t from 'tap';
import { aliasOf, readTasks } from '#plugins/env/web/tasks.js';
import { writeFolder } from '../../../support/config-files.js';
import { jsonLines } from '../../../support/web.js';

async function read(t, name, text) {
  const bad = new BadRows();
  const tasks = await readTasks(join(writeFolder(t, { [name]: text }), name), { max_steps: 10, module: null }, false, bad);
  return bad.checked({ train: tasks }).train;
}

t.test('a table holds lists and objects as JSON, and an empty cell is no value', async (t) => {
  const table = 'Instruction,Path,Check,Storage,Max Steps\nPay.,/cart,"[""a"", ""b;""]","{""n"": [1]}",3\nLeave.,,c,,\n';
  t.strictSame((await read(t, 'tasks.csv', table)).map(({ maxSteps, data }) => [maxSteps, data.$web]), [
    [3, { instruction: 'Pay.', path: '/cart', checks: ['a', 'b'], storage: { n: '[1]' } }],
    [10, { instruction: 'Leave.', path: '.', checks: ['c'], storage: {} }],
  ]);
});

t.test('a task that was only saved another way is the same problem', async (t) => {
  const rows = [
    { instruction: 'Add Zo\u00eb now', storage: { list: { a: 1, b: 2 } } },
    { instruction: 'Add Zoe\u0308\u00a0now', storage: { list: '{"b": 2, "a": 1}' } },
    { instruction: 'Add Zo\u00eb now', storage: { list: { a: 1, b: 3 } } },
  ];
  const tasks = await read(t, 'tasks.jsonl', jsonLines(rows.map((row) => ({ ...row, check: 'false' }))));
  const [first, same, other] = tasks.map(({ data }) => aliasOf(data.$web));
  t.equal(same, first);
  t.not(other, first);
});
