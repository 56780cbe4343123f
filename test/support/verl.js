// The real verl: its code through test/oracle/verl_peer.py, and the launch scripts of a checkout.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import pickBy from 'lodash/pickBy.js';
import { rowsNaming } from '#core/recipe/convert/table.js';
import { VERL } from '#core/recipe/convert/verl/table.js';
import { askPeer } from './convert.js';

export const askVerl = (question, input) => askPeer('verl_peer.py', [question], input);

export function unnamedDefaults() {
  const { release, defaults } = askVerl('defaults');
  return { release, defaults: pickBy(defaults, (_, key) => rowsNaming(VERL.table, key).length === 0) };
}

/** The only programs that a launch script finds. Any other, Python included, just notes a launch among its arguments. */
const PROGRAMS = ['basename', 'date', 'dirname', 'tr'];
const RUN = String.raw`
command_not_found_handle() { if [[ " $* " == *' verl.trainer.main_ppo '* ]]; then printf '%s\0' "$@" >&3; fi; }
# The tee that a script pipes into is absent, and has ended by the time its input comes.
trap '' PIPE
PATH=$1
set --
source "$0"`;

/** The arguments with which each example script starts main_ppo. A script that stops for want of a variable or a file is left out. */
export function exampleLaunches(checkout, scratch) {
  const [examples, bin] = [join(checkout, 'examples'), join(scratch, 'bin')];
  mkdirSync(bin);
  for (const name of PROGRAMS) symlinkSync(execFileSync('which', [name], { encoding: 'utf8' }).trim(), join(bin, name));
  const scripts = readdirSync(examples, { recursive: true }).filter((name) => name.endsWith('.sh'));
  return scripts.sort().flatMap((name) => {
    if (!readFileSync(join(examples, name), 'utf8').includes('verl.trainer.main_ppo')) return [];
    const env = { PATH: process.env.PATH, HOME: scratch };
    const options = { cwd: scratch, env, encoding: 'utf8', stdio: ['ignore', 'ignore', 'ignore', 'pipe'], timeout: 60_000 };
    const words = spawnSync('bash', ['-c', RUN, join(examples, name), bin], options).output[3].split('\0').slice(0, -1);
    return words.length === 0 ? [] : [{ name, args: words.slice(words.indexOf('verl.trainer.main_ppo') + 1) }];
  });
}
