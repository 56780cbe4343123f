// Takes a fresh clone to one that runs. These scripts start before anything is installed, so they import only Node itself.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dependenciesAreCurrent } from './dependencies.js';
import { npm, root, run, SetupError } from './programs.js';
import { FONT, hasFont, tryInstall } from './system.js';

function checkNode() {
  const { engines } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const oldest = engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(oldest, 'en', { numeric: true }) >= 0) return;
  throw new SetupError(`recipe needs Node ${oldest} or later, and this is ${process.versions.node}. Get it from https://nodejs.org.`);
}

function installDependencies() {
  if (dependenciesAreCurrent(root)) return;
  console.error('Installing dependencies');
  // Otherwise onnxruntime-node downloads its CUDA provider, which is large and on another host than the packages.
  const env = { ONNXRUNTIME_NODE_INSTALL: process.env.ONNXRUNTIME_NODE_INSTALL ?? 'skip' };
  if (npm(['ci', '--include=dev', '--include=optional', '--no-audit', '--no-fund', '--loglevel=error'], env)) return;
  throw new SetupError('The dependencies could not be installed. Mend what npm reports above, and try again.');
}

function build() {
  console.error('Building');
  if (run(process.execPath, [join(root, 'node_modules', 'typescript', 'bin', 'tsc')])) return;
  throw new SetupError('The build failed. Mend what the compiler reports above, and try again.');
}

async function provideBrowser(installCommand) {
  const { findBrowser } = await import('#core/browser/find.js');
  const problem = () => {
    try {
      findBrowser();
      return undefined;
    } catch (error) {
      return error.message;
    }
  };
  // Installing a browser would not mend a wrong RECIPE_BROWSER.
  if (problem() && !process.env.RECIPE_BROWSER) tryInstall('Chromium', installCommand('browser'));
  const remaining = problem();
  if (remaining) throw new SetupError(remaining);
}

/** Only a warning: another font may have the glyphs, and a run checks that in the live page. */
function provideFont(installCommand) {
  if (hasFont()) return;
  tryInstall(`the font ${FONT}`, installCommand('fonts'));
  if (hasFont()) return;
  // Windows has no package of this font.
  const windows = 'download "Language Specific OTFs Simplified Chinese" from https://github.com/notofonts/noto-cjk/releases';
  const advice = process.platform === 'win32' ? windows : installCommand('fonts');
  console.error(`The font ${FONT} is missing. The bundled phone model learnt to read that font, and does worse with another.`);
  console.error(`  to install it: ${advice}`);
}

/** Says whether the clone is ready; if it is not, the reason has been printed. */
export async function setUp() {
  try {
    checkNode();
    installDependencies();
    build();
    const { installCommand } = await import('#core/browser/install.js');
    await provideBrowser(installCommand);
    provideFont(installCommand);
    return true;
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    console.error(error.message);
    return false;
  }
}
