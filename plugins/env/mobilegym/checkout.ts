// What a checkout of MobileGym, its Python and this machine lack, said before a run starts.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { InputError, messageOf } from 'recipe-rl';
import { findBrowser, interpreter } from 'recipe-rl/env';
import { choosePython } from 'recipe-rl/plugins/shared/python/process.js';
import type { MobilegymEnvOptions } from 'recipe-rl/schemas';

/** Prints what Python lacks. Some judges import opencc only when they run, and would then fail every episode of their tasks. */
const PROBE = `
import sys
if sys.version_info < (3, 11): sys.exit(print("version 3.11 or later"))
from importlib.util import find_spec
print(", ".join(name for name in ("playwright", "PIL", "requests", "opencc") if not find_spec(name)))`;

/** How an app's source names a data file: `new URL('./posts.json', import.meta.url)` or `import('../routes.json')`. */
const DATA_FILE = /(?:new URL|import)\(\s*['"](\.[^'"]+\.jsonl?)['"]/g;

export function pythonOf({ python, root }: Pick<MobilegymEnvOptions, 'python' | 'root'>): string {
  const own = root === null ? null : join(root, '.venv', process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');
  return interpreter(python ?? (own !== null && existsSync(own) ? own : null));
}

function checkoutLacks({ root, url }: MobilegymEnvOptions): string | undefined {
  if (root === null) return 'a checkout: clone https://github.com/Purewhiter/mobilegym, build it as its README says, and set env.root';
  if (!existsSync(join(root, 'bench_env', 'task'))) {
    return `a checkout: ${resolve(root)} has no bench_env/task; set env.root to MobileGym's folder`;
  }
  if (url !== null || existsSync(join(root, 'dist', 'index.html'))) return undefined;
  return `the page: ${resolve(root)} has no dist/index.html; build it as its README says, or set env.url to a running instance`;
}

function pythonLacks(python: string): string | undefined {
  const { error, status, stdout } = spawnSync(python, ['-c', PROBE], { encoding: 'utf8', timeout: 60_000 });
  if (error || status !== 0) return `Python: ${python} does not run; ${choosePython()}`;
  const missing = stdout.trim();
  if (!missing) return undefined;
  // That file leaves out requests.
  return `Python: ${python} lacks ${missing}; pip install requests -r bench_env/requirements.txt, or ${choosePython()}`;
}

function browserLacks(): string | undefined {
  try {
    return void findBrowser();
  } catch (error) {
    return messageOf(error).replaceAll('\n', '\n  ');
  }
}

/** The checkout's absolute path; or says everything that is missing, at once. */
export function requireCheckout(options: MobilegymEnvOptions): string {
  const missing = [checkoutLacks(options), pythonLacks(pythonOf(options)), browserLacks()].filter((what) => what !== undefined);
  if (missing.length === 0) return resolve(options.root!);
  const aside =
    'docs/environments/gui-benchmarks.md has the steps; env=pocket, as at scale=laptop, is a small bundled phone that needs none of this';
  throw new InputError(['env mobilegym cannot start. It is missing:', ...missing, aside].join('\n  '));
}

/** The page runs without them, and shows the model screens that the paper's never saw. */
export function lacksMedia({ root, url }: Pick<MobilegymEnvOptions, 'root' | 'url'>): boolean {
  return root !== null && url === null && existsSync(join(root, 'bench_env')) && !existsSync(join(root, 'mobilegym-data'));
}

/** An empty list or object in a file's place lets the page build and the tasks import, but is no data. */
function holdsNothing(file: string): boolean {
  return (statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= '[]\r\n'.length;
}

/** By app id, the data files that an app's source names and the checkout lacks. */
export function missingData(root: string): Map<string, string[]> {
  const missing = new Map<string, string[]>();
  for (const folder of readdirSync(join(root, 'apps')).map((name) => join(root, 'apps', name))) {
    const manifest = join(folder, 'manifest.ts');
    const id = existsSync(manifest) && /^\s*id: ['"](\w+)['"]/m.exec(readFileSync(manifest, 'utf8'))?.[1];
    if (!id) continue;
    const sources = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => /\.tsx?$/.test(name));
    const named = sources.flatMap((name) =>
      [...readFileSync(join(folder, name), 'utf8').matchAll(DATA_FILE)].map(([, file]) => join(folder, dirname(name), file!)),
    );
    const absent = [...new Set(named)].filter(holdsNothing).map((file) => relative(root, file));
    if (absent.length > 0) missing.set(id, absent);
  }
  return missing;
}
