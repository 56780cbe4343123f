// Writes every file that is made from the schemas. With --check it writes nothing, and fails if one of them is stale.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { keyReference } from './key-reference.js';
import { optionTypes } from './option-types.js';
import { root, tsc } from './programs.js';

function deliver(path, text) {
  const file = join(root, path);
  if (existsSync(file) && readFileSync(file, 'utf8') === text) return;
  if (process.argv.includes('--check')) {
    console.error(`${path} does not match the schemas. Run \`npm run generate\` and commit the result.`);
    process.exitCode = 1;
  } else {
    writeFileSync(file, text);
    console.error(`wrote ${path}`);
  }
}

async function deliverFromPlugins(build) {
  const load = (path) => import(pathToFileURL(join(build, 'dist', path)).href);
  const { builtins } = await load('plugins/index.js');
  const { editorSchemaText } = await load('core/recipe/editor/schema.js');
  const { holdsSeveral } = await load('core/plugin/slots.js');
  const { CONFIG_SCHEMA, Catalog, SLOT_NAMES } = await load('core/recipe/catalog.js');
  const catalog = new Catalog(builtins);
  const slots = new Map(SLOT_NAMES.map((slot) => [slot, { plugins: catalog.of(slot), holdsSeveral: holdsSeveral(slot) }]));
  deliver('schemas/recipe.schema.json', editorSchemaText(builtins));
  deliver('docs/reference/keys.md', keyReference(CONFIG_SCHEMA, slots));
}

deliver('schemas/options.ts', await optionTypes(join(root, 'schemas')));

// dist/ may be stale or absent, and the code may not fit the new types yet. So the plugins come from a build that checks no types.
mkdirSync(join(root, '.cache'), { recursive: true });
const build = mkdtempSync(join(root, '.cache', 'generate-'));
try {
  // Plugins import the package by its name, which must lead to this build.
  copyFileSync(join(root, 'package.json'), join(build, 'package.json'));
  symlinkSync(join(root, 'schemas'), join(build, 'schemas'), 'junction');
  const flags = ['--noCheck', '--declaration', 'false', '--incremental', 'false', '--outDir', join(build, 'dist')];
  if (tsc(flags)) await deliverFromPlugins(build);
  else process.exitCode = 1;
} finally {
  rmSync(build, { recursive: true, force: true });
}
