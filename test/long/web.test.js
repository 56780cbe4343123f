// `env=web` on an app that others wrote. RECIPE_TODOMVC names the folder of the npm package todomvc 0.1.1.
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { readJson } from '../support/counter-recipe.js';
import { newUser } from '../support/manual.js';
import { browse, startWeb } from '../support/web.js';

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

function gains(t, { eval: { before, after }, wall_seconds }) {
  t.comment(`before ${before.success_rate}, after ${after.success_rate}, in ${wall_seconds} s`);
  t.ok(after.success_rate - before.success_rate >= 0.15);
}

await t.test('GRPO alone adds 15 points on held-out tasks that need typing', onTodos, async (t) => {
  const overrides = [`env.root=${JSON.stringify(join(root, 'examples/vanillajs'))}`, `run.dir=${JSON.stringify(join(t.testdir(), 'run'))}`];
  gains(t, (await run(join(packageRoot, 'examples/todomvc/recipe.yaml'), overrides)).summary);
});

await t.test('and on the app of `recipe init --web`', { timeout, skip: process.platform === 'win32' && 'needs bash' }, async (t) => {
  const user = newUser(t);
  user.run('recipe init --web && HF_HUB_OFFLINE=0 recipe run my-recipe run.dir=run');
  gains(t, readJson(user.cwd, 'run/summary.json'));
});
