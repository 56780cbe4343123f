// What npm cannot bring: the browser and the font.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { run } from './programs.js';

export const FONT = 'Noto Sans CJK SC';

/** For each package manager, the commands that install `packages` without asking anything. */
const UNATTENDED = new Map([
  ['apt-get', (packages) => [['update'], ['install', '-y', '--no-install-recommends', ...packages]]],
  ['dnf', (packages) => [['install', '-y', ...packages]]],
  ['pacman', (packages) => [['-S', '--needed', '--noconfirm', ...packages]]],
  ['apk', (packages) => [['add', ...packages]]],
  ['zypper', (packages) => [['--non-interactive', 'install', ...packages]]],
  ['snap', (packages) => [['install', ...packages]]],
]);

/** The unattended form of a command from plugins/shared/browser/find.ts; none unless it is plainly `sudo <manager> <verb> <packages>`. */
export function unattendedCommands(command) {
  const [, program, packages] = /^sudo (\S+) \S+ ([\w .+-]+)$/.exec(command) ?? [];
  const steps = UNATTENDED.get(program)?.(packages.split(' ')) ?? [];
  return steps.map((args) => [program, ...args]);
}

/** The words that run a command as root without a password, if there are any. */
function rootPrefix() {
  if (process.getuid?.() === 0) return [];
  return run('sudo', ['-n', 'true'], { stdio: 'ignore' }) ? ['sudo', '-n'] : undefined;
}

/** Runs `command` if that needs no password. The caller looks afterwards whether it helped. */
export function tryInstall(what, command) {
  const commands = unattendedCommands(command);
  const prefix = commands.length > 0 ? rootPrefix() : undefined;
  if (!prefix) return;
  console.error(`Installing ${what}`);
  for (const words of commands) {
    const [program, ...args] = [...prefix, ...words];
    run(program, args, { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
  }
}

function fontFolders() {
  const { WINDIR = 'C:\\Windows', LOCALAPPDATA = homedir() } = process.env;
  if (process.platform === 'win32') return [join(WINDIR, 'Fonts'), join(LOCALAPPDATA, 'Microsoft', 'Windows', 'Fonts')];
  if (process.platform === 'darwin') return ['/Library/Fonts', join(homedir(), 'Library', 'Fonts')];
  return ['/usr/share/fonts', '/usr/local/share/fonts', join(homedir(), '.local', 'share', 'fonts'), join(homedir(), '.fonts')];
}

function filesUnder(folder) {
  try {
    return readdirSync(folder, { recursive: true });
  } catch {
    return [];
  }
}

/** On Linux the browser asks fontconfig, so its answer counts where its tools are installed. */
export function hasFont() {
  const listed = process.platform === 'linux' ? spawnSync('fc-list', [FONT, 'family'], { encoding: 'utf8' }) : undefined;
  if (listed?.status === 0) return listed.stdout.includes(FONT);
  return fontFolders().some((folder) => filesUnder(folder).some((file) => /^NotoSansCJK(sc)?[-.]/i.test(basename(file))));
}
