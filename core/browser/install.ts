import { existsSync, readFileSync } from 'node:fs';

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
