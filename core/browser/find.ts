import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { RecipeError } from '../errors.js';
import { installCommand } from './install.js';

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
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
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
