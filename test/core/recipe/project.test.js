import { readdirSync } from 'node:fs';
import t from 'tap';
import { openProject } from '#core/recipe/project.js';
import { refusal, writeFolder } from '../../support/config-files.js';

const plugin = (name) => `{ slot: 'reward', name: '${name}', schema: {}, create: () => ({}) }`;
const names = async (folder) => (await openProject(folder, [])).plugins.map(({ name }) => name);

t.test("a plugin package in the project's node_modules is found, however it exports", async (t) => {
  const folder = writeFolder(t, {
    'package.json': '{"recipe": {"plugins": ["@lab/esm", "@lab/esm/more", "classic", "classic/extra", "required"]}}',
    'node_modules/@lab/esm/package.json': '{"type": "module", "exports": {".": {"import": "./a.js"}, "./more": {"import": "./b.js"}}}',
    'node_modules/@lab/esm/a.js': `export default ${plugin('esm')};`,
    'node_modules/@lab/esm/b.js': `export default [${plugin('more')}];`,
    'node_modules/classic/package.json': '{"main": "main.js"}',
    'node_modules/classic/main.js': `module.exports = ${plugin('classic')};`,
    'node_modules/classic/extra.js': `module.exports = ${plugin('extra')};`,
    'node_modules/required/package.json': '{"exports": {"require": "./r.js"}}',
    'node_modules/required/r.js': `module.exports = ${plugin('required')};`,
  });
  t.strictSame(await names(folder), ['esm', 'more', 'classic', 'extra', 'required']);
});

t.test('a package that is not installed is named, with the line that asks for it', async (t) => {
  const folder = writeFolder(t, { 'package.json': '{}', 'recipe.config.yaml': 'plugins:\n  - not-installed\n' });
  t.match(await refusal(folder, () => names(folder)), /^recipe.config.yaml:2:5 {2}cannot load the plugin not-installed: Cannot find/);
});

t.test('settings may be TypeScript, and leave no file behind', async (t) => {
  const settings = `const seed: number = 7;\nexport default { plugins: [${plugin('typed')}], defaults: { seed } };`;
  const folder = writeFolder(t, { 'package.json': '{}', 'recipe.config.ts': settings });
  const { plugins, defaults } = await openProject(folder, []);
  t.strictSame([plugins[0].name, defaults.value.get('seed').value], ['typed', 7n]);
  t.strictSame(readdirSync(folder), ['package.json', 'recipe.config.ts']);
});
