// Follows a page of the manual as its reader would. A fenced block under a line such as "`plugins/mine.mjs`:" is a file to write, an `sh`
// block holds commands to run, and a `text` block after it shows part of what they print.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from './config-files.js';

export const readPage = (page) => readFileSync(join(packageRoot, page), 'utf8').replaceAll('\r\n', '\n');

export function blocksOf(page) {
  const found = readPage(page).matchAll(/^(?:`(?<path>[\w./-]+)`:\n\n)?```(?<language>\w*)\n(?<text>.*?)^```$/gms);
  return [...found].map(({ groups }) => groups);
}

export const commandsOf = (text) => text.replaceAll('\\\n', ' ').split('\n').filter((line) => line.trim() !== '');

/** Each `recipe …` command of a page, in a block or in the text. `words` follow `recipe`, without their quotes. */
export function recipeCommands(page) {
  const prose = readPage(page).replace(/^ *```.*?^ *```/gms, '');
  const inBlocks = blocksOf(page).flatMap(({ language, text }) => commandsOf(text).filter((line) => language === 'sh' || line[0] === '$'));
  const inline = [...prose.matchAll(/`([^`]+)`/g)].map(([, code]) => code.replaceAll('\n', ' '));
  return [...inBlocks, ...inline].flatMap((text, index) => {
    const line = /^\s*(?:\$ |npx |\w+=\S+ )*(recipe [a-z].*?)(?:\s+[#|>&] .*)?$/.exec(text)?.[1];
    const words = line?.match(/(?:<[^>]*>|'[^']*'|"[^"]*"|\S)+/g).map((word) => word.replace(/(['"])(.*?)\1/g, '$2'));
    return line ? [{ line, words: words.slice(1), isInline: index >= inBlocks.length }] : [];
  });
}

/** An empty folder, and a shell in which `npm link` has been run in the clone. npm's global folder is one of the test's own. */
export function newUser(t, python) {
  const home = writeFolder(t, {});
  const prefix = join(home, 'npm');
  for (const folder of ['bin', 'lib/node_modules']) mkdirSync(join(prefix, folder), { recursive: true });
  symlinkSync(packageRoot, join(prefix, 'lib/node_modules/recipe-rl'));
  const program = (name, command) => writeFileSync(join(prefix, 'bin', name), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  program('recipe', `"${process.execPath}" "${join(packageRoot, 'dist/bin/recipe.js')}"`);
  if (python) program('python', `"${python}"`);
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name))),
    ...{ npm_config_prefix: prefix, npm_config_ignore_scripts: 'true', npm_config_offline: 'true', npm_config_audit: 'false' },
    PATH: join(prefix, 'bin') + delimiter + process.env.PATH,
    HF_HUB_OFFLINE: '1',
  };
  return {
    cwd: home,
    write(path, text) {
      mkdirSync(dirname(join(this.cwd, path)), { recursive: true });
      writeFileSync(join(this.cwd, path), text);
    },
    /** Gives all that it printed, and throws if it fails. */
    run(command) {
      const { status, stdout } = spawnSync('bash', ['-c', `exec 2>&1; ${command}`], { cwd: this.cwd, env, encoding: 'utf8' });
      if (status !== 0) throw new Error(`${command}\nended with exit code ${status}:\n${stdout}`);
      this.cwd = resolve(this.cwd, /^cd (\S+)$/.exec(command)?.[1] ?? '.');
      return stdout;
    },
  };
}

const NUMBER = /[+-]?\d[\d.,]*(e[+-]\d+)?/g;
const wording = (line) => line.replace(NUMBER, '#').replace(/\s+/g, ' ').trim();
const rates = (line) => [...line.matchAll(/[\d.]+(?=%)/g)].map(Number);

/** Another CPU rounds differently, and training then takes another path. So a rate may be 10 points from the page's. */
function isPrinted(line, output) {
  const isNear = (other) => rates(other).every((rate, index) => Math.abs(rate - rates(line)[index]) <= 10);
  return output.split('\n').some((other) => wording(other) === wording(line) && isNear(other));
}

/** Gives all that was printed. `adapt` may change a command, or skip it with `false`; its block's output is then not looked for. */
export function follow(t, user, page, adapt = (command) => command) {
  let [all, output] = ['', undefined];
  for (const { path, language, text } of blocksOf(page)) {
    if (path) user.write(path, text);
    else if (language === 'sh') {
      const outputs = commandsOf(text).map(adapt).map((command) => (command ? user.run(command) : undefined));
      output = outputs.includes(undefined) ? undefined : outputs.join('');
      all += outputs.join('');
    } else if (language === 'text' && output !== undefined) {
      const missing = commandsOf(text).filter((line) => !isPrinted(line, output));
      t.strictSame(missing, [], `it prints: ${wording(commandsOf(text)[0])}`, { output });
    }
  }
  return all;
}
