import t from 'tap';
import { dependenciesAreCurrent } from '../../scripts/dependencies.js';
import { unattendedCommands } from '../../scripts/system.js';

const lock = (packages) => JSON.stringify({ packages });
const a = (version) => ({ 'node_modules/a': { version } });
const wanted = lock({ '': {}, ...a('2.0.0'), 'node_modules/other-system': { version: '1.0.0', optional: true } });
const files = { a: { 'package.json': '{}' } };

for (const [name, modules, expected] of [
  ['as locked', { ...files, '.package-lock.json': lock(a('2.0.0')) }, true],
  ['of another version', { ...files, '.package-lock.json': lock(a('1.0.0')) }, false],
  ['without a new package', { '.package-lock.json': lock({}) }, false],
  ['partly deleted', { '.package-lock.json': lock(a('2.0.0')) }, false],
  ['cut off while installing', files, false],
]) {
  await t.test(`dependencies ${name}`, async (t) => {
    t.equal(dependenciesAreCurrent(t.testdir({ 'package-lock.json': wanted, node_modules: modules })), expected);
  });
}

for (const [command, expected] of [
  ['sudo apt-get install chromium', ['apt-get update', 'apt-get install -y --no-install-recommends chromium']],
  ['sudo pacman -S noto-fonts-cjk', ['pacman -S --needed --noconfirm noto-fonts-cjk']],
  ['brew install --cask google-chrome', []],
  ["sudo apt-get install chromium (on Debian; use your system's package manager)", []],
]) {
  t.strictSame(unattendedCommands(command).map((words) => words.join(' ')), expected, command);
}
