// Finds MiniWoB++'s HTML files: bundled, in a given folder, in an installed Python package, or downloaded.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from 'recipe-rl';
import { packageRoot } from 'recipe-rl/experimental';
import type { MiniwobOptions } from 'recipe-rl/schemas';

const BUNDLED = 'bundled:';

/** Prints the package's folder without importing it, which would need Selenium and Gymnasium. */
const LOCATE = 'import importlib.util as u; print(u.find_spec("miniwob").submodule_search_locations[0])';

async function installedRoot(): Promise<string | undefined> {
  for (const python of process.platform === 'win32' ? ['python', 'py'] : ['python3', 'python']) {
    try {
      // Python imports from its working folder first, so that is not left to be the user's.
      const { stdout } = await promisify(execFile)(python, ['-c', LOCATE], { cwd: packageRoot, timeout: 10_000 });
      const root = join(stdout.trim(), 'html');
      if (existsSync(join(root, 'miniwob'))) return root;
    } catch {
      // No such Python, or it lacks the package.
    }
  }
  return undefined;
}

async function findRoot({ root, index_url }: MiniwobOptions): Promise<string> {
  if (root?.startsWith(BUNDLED)) return join(packageRoot, 'recipes', root.slice(BUNDLED.length), 'pages');
  if (root !== null) return resolve(root);
  return (await installedRoot()) ?? (await import('./wheel.js')).downloadedRoot(index_url);
}

/** The HTML file of each task. */
export async function findPages(options: MiniwobOptions): Promise<Map<string, string>> {
  const root = await findRoot(options);
  const folder = join(root, 'miniwob');
  if (!existsSync(folder)) {
    throw new InputError(
      `env.root: ${root} holds no folder miniwob\n` +
        '  name the html folder of MiniWoB++ (it holds core, common and miniwob), or set env.root=null to download it',
    );
  }
  const pages = new Map(options.tasks.map((task) => [task, join(folder, `${task}.html`)]));
  for (const [task, file] of pages) {
    if (!existsSync(file)) throw new InputError(`env.tasks: ${task} is not a page\n  the tasks are the HTML files in ${folder}`);
  }
  return pages;
}
