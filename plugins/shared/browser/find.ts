// Finds a Chromium-based browser on this machine, or says how to install one, or fonts for it.
import { accessSync, constants, existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { RecipeError } from 'recipe-rl';
import { attempt } from 'recipe-rl/experimental';

type Commands = Readonly<Record<'browser' | 'fonts', string>>;

const DEBIAN: Commands = { browser: 'sudo apt-get install chromium', fonts: 'sudo apt-get install fonts-noto-cjk' };

/** Keyed by `process.platform`, or on Linux by the ids of os-release(5). */
const COMMANDS: Readonly<Record<string, Commands>> = {
  darwin: { browser: 'brew install --cask google-chrome', fonts: 'brew install --cask font-noto-sans-cjk' },
  win32: {
    browser: 'winget install Google.Chrome',
    fonts: 'DISM /Online /Add-Capability /CapabilityName:Language.Fonts.Hans~~~und-HANS~0.0.1.0',
  },
  debian: DEBIAN,
  ubuntu: { ...DEBIAN, browser: 'sudo snap install chromium' },
  fedora: { browser: 'sudo dnf install chromium', fonts: 'sudo dnf install google-noto-sans-cjk-fonts' },
  arch: { browser: 'sudo pacman -S chromium', fonts: 'sudo pacman -S noto-fonts-cjk' },
  alpine: { browser: 'sudo apk add chromium', fonts: 'sudo apk add font-noto-cjk' },
  suse: { browser: 'sudo zypper install chromium', fonts: 'sudo zypper install google-noto-sans-cjk-fonts' },
};

/** This distribution's id, then the ids of those it derives from. */
function distributions(): string[] {
  const release = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  return [/^ID="?([^"\n]*)/m, /^ID_LIKE="?([^"\n]*)/m].flatMap((field) => field.exec(release)?.[1]?.split(' ') ?? []);
}

/** What a user of this system types to get a browser, or fonts with Chinese glyphs. */
export function installCommand(what: keyof Commands): string {
  const systems = process.platform === 'linux' ? distributions() : [process.platform];
  const commands = systems.map((system) => COMMANDS[system]).find((found) => found !== undefined);
  return commands?.[what] ?? `${DEBIAN[what]} (on Debian; use your system's package manager)`;
}

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome-stable', 'google-chrome', 'chrome', 'microsoft-edge', 'msedge'];

function usualPlaces(env: NodeJS.ProcessEnv): string[] {
  if (process.platform === 'darwin') {
    const apps = ['Google Chrome', 'Chromium', 'Microsoft Edge'];
    const folders = ['/Applications', join(homedir(), 'Applications')];
    return apps.flatMap((app) => folders.map((folder) => join(folder, `${app}.app`, 'Contents', 'MacOS', app)));
  }
  if (process.platform === 'win32') {
    const apps = ['Google/Chrome/Application/chrome.exe', 'Chromium/Application/chrome.exe', 'Microsoft/Edge/Application/msedge.exe'];
    const folders = [env.PROGRAMFILES, env['PROGRAMFILES(X86)'], env.LOCALAPPDATA].filter((folder) => folder !== undefined);
    return apps.flatMap((app) => folders.map((folder) => join(folder, app)));
  }
  return ['/usr/bin/chromium', '/usr/bin/chromium-browser', '/snap/bin/chromium', '/opt/google/chrome/chrome'];
}

function onPath(program: string, env: NodeJS.ProcessEnv): string[] {
  const file = process.platform === 'win32' && !program.endsWith('.exe') ? `${program}.exe` : program;
  const folders = (env.PATH ?? '').split(delimiter).filter((folder) => folder !== '');
  return folders.map((folder) => join(folder, file));
}

function isProgram(path: string): boolean {
  return attempt(() => (accessSync(path, constants.X_OK), statSync(path).isFile())) ?? false;
}

/** The path of a Chromium-based browser: `RECIPE_BROWSER` (a path, or a name on PATH), else the first on PATH or in a usual place. */
export function findBrowser(env: NodeJS.ProcessEnv = process.env): string {
  const chosen = env.RECIPE_BROWSER;
  const candidates = chosen ? [chosen, ...onPath(chosen, env)] : [...PROGRAMS.flatMap((name) => onPath(name, env)), ...usualPlaces(env)];
  const found = candidates.find(isProgram);
  if (found !== undefined) return found;

  const problem = chosen
    ? `no browser at ${chosen}, which RECIPE_BROWSER names\n  point it at the program of Chromium, Chrome or Edge, or unset it`
    : 'no browser found: this environment runs in Chromium, Chrome or Edge\n  if you have one, set RECIPE_BROWSER to its path';
  throw new RecipeError(`${problem}\n  to install one: ${installCommand('browser')}`);
}
