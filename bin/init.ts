import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { printable } from '../core/base/display.js';
import { shellWord } from '../core/base/format.js';
import { packageRoot } from '../core/base/paths.js';
import { initProject, PLUGIN_FILE, RECIPE_NAME, SCHEMA_FILE } from '../core/recipe/editor/init.js';
import { builtins } from '../plugins/index.js';

function typedPath(path: string): string {
  if (process.platform !== 'win32') return shellWord(path);
  return /^[\w.:/\\-]+$/.test(path) ? path : `"${path}"`;
}

function isInstalledFor(dir: string): boolean {
  const folders = createRequire(join(dir, 'package.json')).resolve.paths('recipe-rl') ?? [];
  return folders.some((folder) => existsSync(join(folder, 'recipe-rl')));
}

export default async function init([given = '.']: string[], { web = false }: { web?: boolean }): Promise<void> {
  const dir = resolve(given);
  const { written, kept, settingsToEdit } = initProject(dir, builtins, web);
  const steps = [
    dir !== process.cwd() && `cd ${typedPath(given)}`,
    // Without the package, npx would look for a stranger's `recipe` in the registry.
    !isInstalledFor(dir) && `npm install ${typedPath(resolve(packageRoot))}`,
    settingsToEdit && `npx recipe schema --output ${SCHEMA_FILE}`,
    `npx recipe run ${RECIPE_NAME}${web ? '' : ' scale=smoke'}`,
  ];
  const lines = [
    ...written.map((path) => `wrote ${path}`),
    ...kept.map((path) => `kept  ${path}, which was there`),
    '',
    settingsToEdit ? `Next, add ./${PLUGIN_FILE} to the plugins in ${settingsToEdit}, and then:` : 'Next:',
    ...steps.filter(Boolean).map((step) => `  ${step}`),
  ];
  console.log(printable(lines.join('\n')));
}
