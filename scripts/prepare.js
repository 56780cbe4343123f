// npm runs this after `npm ci`, before `npm pack`, in its clone of a git URL, and in a folder that a project links to. It builds.
import { existsSync } from 'node:fs';

const has = (path) => existsSync(new URL(`../${path}`, import.meta.url));

// An installed copy is built, and has neither sources nor the other scripts. Set-up builds by itself.
if (has('tsconfig.json') && !process.env.RECIPE_SETTING_UP) {
  const { prepare } = await import('./setup.js');
  if (!(await prepare())) process.exitCode = 1;
}
