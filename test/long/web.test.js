// `env=web` on an app that others wrote. RECIPE_TODOMVC names the folder of the npm package todomvc 0.1.1.
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { browse, startWeb } from '../support/web.js';

const EXAMPLE = join(packageRoot, 'examples/todomvc');
const root = process.env.RECIPE_TODOMVC;
const timeout = 3600_000;
const onTodos = { timeout, skip: !root && 'RECIPE_TODOMVC names no folder' };
t.setTimeout(2 * timeout);

await t.test("each framework's TodoMVC can be used", onTodos, async (t) => {
  const env = await startWeb(t, { root, ignore: 'h1, footer, .learn, #toggle-all' });
  for (const framework of ['vanillajs', 'react', 'angularjs', 'vue', 'emberjs', 'backbone']) {
    const page = await browse(t, env, { path: `/examples/${framework}/` });
    const on = (type, line, text) => page.step({ type, element: page.lines.findIndex((each) => line.test(each)) + 1, text });
    for (const todo of ['milk', 'eggs', 'jam']) await on('type', /^textbox/, `${todo}\n`);
    await on('click', /^checkbox "milk"/);
    await on('double_click', /^text "eggs"/);
    await on('type', /= "eggs"/, 'ham\n');
    await on('mouse_over', /^text "jam"/);
    await on('click', /^button .*jam/);
    t.strictSame(page.lines.slice(1), ['checkbox "milk" checked', 'text "milk"', 'checkbox "ham"', 'text "ham"'], framework);
    await page.session.close();
  }
});

await t.test("the example's tasks can be solved", onTodos, async (t) => {
  const options = { root: join(root, 'examples/vanillajs'), train_file: join(EXAMPLE, 'tasks.jsonl') };
  const env = await startWeb(t, options);
  const quoting = (await env.tasks()).train.filter(({ data }) => data.instruction.includes('"'));
  for (const task of quoting.slice(0, 12)) {
    const page = await browse(t, env, task);
    const items = [...task.data.instruction.matchAll(/"(.*?)"/g)].map(([, item]) => item);
    for (const item of items) await page.act('type', 'What needs to be done?', `${item}\n`);
    if (task.template === 'add and tick') await page.act('click', items[0]);
    t.ok(page.over, task.data.instruction);
    await page.session.close();
  }
});

await t.test('GRPO alone adds 15 points on held-out tasks that need typing', onTodos, async (t) => {
  const overrides = [`env.root=${JSON.stringify(join(root, 'examples/vanillajs'))}`, `run.dir=${JSON.stringify(join(t.testdir(), 'run'))}`];
  const { eval: { before, after }, wall_seconds } = (await run(join(EXAMPLE, 'recipe.yaml'), overrides)).summary;
  t.comment(`before ${before.success_rate}, after ${after.success_rate}, in ${wall_seconds} s`);
  t.ok(after.success_rate - before.success_rate >= 0.15);
});
