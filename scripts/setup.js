// Takes a fresh clone to one that runs. These scripts start before anything is installed, so they import only Node itself.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { dependenciesAreCurrent } from './dependencies.js';
import { compiler, npm, root, SetupError, tsc } from './programs.js';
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
  const env = { ONNXRUNTIME_NODE_INSTALL: process.env.ONNXRUNTIME_NODE_INSTALL ?? 'skip', RECIPE_SETTING_UP: '1' };
  // The flags of a calling `npm pack --dry-run --json` are inherited.
  const flags = ['--include=dev', '--include=optional', '--no-audit', '--no-fund', '--no-dry-run', '--no-json', '--loglevel=error'];
  if (npm(['ci', ...flags], env)) return;
  throw new SetupError('The dependencies could not be installed. Mend what npm reports above, and try again.');
}

function build() {
  console.error('Building');
  if (tsc()) return;
  throw new SetupError('The build failed. Mend what the compiler reports above, and try again.');
}

async function provideBrowser(installCommand) {
  const { findBrowser } = await import('#plugins/shared/browser/find.js');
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

/** Says whether `steps` succeeded; if they did not, the reason has been printed. */
async function attempt(steps) {
  try {
    await steps();
    return true;
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    console.error(error.message);
    return false;
  }
}

/** Says whether the clone is ready to run. */
export function setUp() {
  return attempt(async () => {
    checkNode();
    installDependencies();
    build();
    const { installCommand } = await import('#plugins/shared/browser/find.js');
    await provideBrowser(installCommand);
    provideFont(installCommand);
  });
}

/** Says whether the clone is ready to be packed or linked to. */
export function prepare() {
  return attempt(() => {
    if (['pack', 'publish'].includes(process.env.npm_command)) installDependencies();
    if (existsSync(compiler)) return build();
    // `npm ci --omit=dev` after a build.
    if (existsSync(join(root, 'dist', 'index.js'))) return;
    throw new SetupError(`The build needs the development dependencies. Run \`npm ci --include=dev\` in ${root}, and try again.`);
  });
}
