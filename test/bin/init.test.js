import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { initProject } from '#core/recipe/editor/init.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from '../support/config-files.js';
import { openEditor } from '../support/language-server.js';

const read = (...path) => readFileSync(join(...path), 'utf8');

function recipe(cwd, ...args) {
  return spawnSync(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), ...args], { cwd, encoding: 'utf8' });
}

await t.test('a new project', async (t) => {
  const parent = writeFolder(t, {});
  const cwd = join(parent, 'my project');
  const { status, stdout } = recipe(parent, 'init', 'my project');
  t.equal(status, 0);
  t.match(stdout, /Next:\n {2}cd ['"]my project['"]\n {2}npm install .+\n {2}npx recipe run my-recipe scale=smoke\n$/);

  const { config, plugins } = await loadRecipe('my-recipe', ['scale=smoke'], { plugins: builtins, cwd });
  t.strictSame([config.env.plugin, config.reward], ['pocket', { plugin: 'step_cost', cost: 0.02 }], 'its recipe extends a built-in one');
  const reward = plugins.at(-1).create({ cost: 0.125 });
  const score = reward.score({ turns: [{}, {}], ending: 'done' }, { goal: true, progress: 1, sideEffects: [] });
  t.has(score, { value: 0.75, success: true }, 'its plugin scores');

  t.equal(recipe(cwd, 'schema').stdout, read(cwd, 'recipe.schema.json'), 'its schema is the one that `recipe schema` prints');
  const options = join(cwd, 'plugins/step_cost.schema.json');
  writeFileSync(options, read(options).replace('"cost"', '"bonus": {}, "cost"'));
  t.has(recipe(cwd, 'schema', '--output', 'recipe.schema.json'), { status: 0, stdout: '' });

  await t.test('in any editor, by the comment on its first line', async (t) => {
    const editor = await openEditor(t, cwd, { vscode: false });
    const text = read(cwd, 'recipes/my-recipe.yaml');
    t.strictSame(await editor.diagnostics(text), []);
    t.strictSame(await editor.completions(`${text}  ‸`), ['bonus', 'concurrency'], 'the new option completes');
    t.match(await editor.hover(text.replace('  cost:', '  co‸st:')), 'What one turn takes off the reward.');
  });
  await t.test('in VS Code, by its settings', async (t) => {
    const editor = await openEditor(t, cwd);
    t.strictSame(await editor.diagnostics('reward: {cots: 1}', 'recipes/scale/tiny.yaml'), ['1:10 Property cots is not allowed.']);
  });
});

await t.test('nothing is overwritten', async (t) => {
  const files = { 'package.json': '{"type": "commonjs"}', '.gitignore': 'mine', '.vscode/settings.json': '// mine' };
  const cwd = writeFolder(t, files);
  t.strictSame(initProject(cwd, builtins).kept.toSorted(), Object.keys(files).sort());
  for (const [path, text] of Object.entries(files)) t.equal(read(cwd, path), text, path);
  await t.resolves(loadRecipe('my-recipe', [], { plugins: builtins, cwd }), 'the plugin loads in a CommonJS package');
  const again = initProject(cwd, builtins);
  t.strictSame([again.written, again.settingsToEdit], [[], undefined], 'a second time, nothing is left to do');
});

for (const [name, text] of [['recipe.config.mjs', 'export default {};'], ['package.json', '{"recipe": {}}']]) {
  await t.test(`settings in ${name} get no rival`, async (t) => {
    const cwd = writeFolder(t, { [name]: text });
    t.equal(initProject(cwd, builtins).settingsToEdit, name);
    t.notOk(existsSync(join(cwd, 'recipe.config.yaml')));
  });
}

await t.test('refusals', async (t) => {
  const cwd = writeFolder(t, { taken: '', 'broken/package.json': '{' });
  t.throws(() => initProject(join(cwd, 'taken'), builtins), { exitCode: 2, message: /cannot write .*a file stands where its folder/ });
  t.throws(() => initProject(join(cwd, 'broken'), builtins), { exitCode: 2, message: /cannot read .*package\.json/ });
  t.match(recipe(cwd, 'schema', '-o', 'taken/schema.json'), { status: 2, stderr: /^cannot write taken/ });
});
