import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from '../support/config-files.js';

const RECIPE = join(packageRoot, 'dist/bin/recipe.js');

/** What is typed, and the words that the command then gets. An `X` after a Tab shows whether a space was added. */
const CASES = [
  ['recipe expl\tminiwob-g\tse\tX', 'explain|miniwob-grpo|seed|X'],
  ['recipe run miniwob-grpo scal\tsm\tX', 'run|miniwob-grpo|scale=smoke|X'],
  ['recipe run miniwob-grpo policy.model_name=bundled:tiny\tX', 'run|miniwob-grpo|policy.model_name=bundled:tiny-llama|X'],
  ["recipe run miniwob-grpo 'objective=s\t", 'run|miniwob-grpo|objective=sft'],
  ['recipe compose --dia\tn\tmy\t\tX', 'compose|--dialect|nemo-rl|my runs/first try.yaml|X'],
  ['recipe diff tiny-llama miniwob-g\tkl=k3 kl.co\t1', 'diff|tiny-llama|miniwob-grpo|kl=k3|kl.coef=1'],
  ['recipe run absent se\tX', 'run|absent|seX'],
];

/** The real command answers the script; any other call only writes down its words. */
const PRELUDE = `recipe() {
  if [ "$1" = completion ]; then "$NODE" "$RECIPE" "$@"; else (IFS='|'; printf '%s\\n' "$*") >> got; fi
}
`;

const SHELLS = {
  bash(cwd, env) {
    writeFileSync(join(cwd, 'rc'), `${PRELUDE}eval "$(recipe completion bash)"\n`);
    const input = `${CASES.map(([typed]) => typed).join('\n')}\nexit\n`;
    // In a session of its own, an interactive shell leaves the terminal of the tests alone.
    spawnSync('bash', ['--noprofile', '--rcfile', 'rc', '-i'], { cwd, env, input, detached: true });
  },
  zsh(cwd, env) {
    writeFileSync(join(cwd, 'rc'), `${PRELUDE}autoload -Uz compinit; compinit -u -D; eval "$(recipe completion zsh)"; bindkey -e
zle-line-init() { print -n ready-for-a-line }; zle -N zle-line-init\n`);
    // zsh completes only on a terminal, and each line waits until its editor is reading.
    const driver = `zmodload zsh/zpty; zpty shell zsh -f -i; zpty -w shell 'source ./rc'
for line in "$@"; do zpty -r shell seen '*ready-for-a-line*'; zpty -w shell "$line"; done
zpty -r shell seen '*ready-for-a-line*'; zpty -d shell`;
    spawnSync('zsh', ['-f', '-c', driver, 'zsh', ...CASES.map(([typed]) => typed)], { cwd, env, timeout: 200_000 });
  },
};

for (const [shell, type] of Object.entries(SHELLS)) {
  const skip = spawnSync(shell, ['--version']).error && `${shell} is not installed`;
  t.test(`Tab in a real ${shell}`, { skip }, async (t) => {
    const cwd = writeFolder(t, { 'package.json': '{}', 'my runs/first try.yaml': '', 'my runs/notes.txt': '', got: '' });
    type(cwd, { PATH: process.env.PATH, HOME: cwd, TERM: 'xterm', NODE: process.execPath, RECIPE });
    t.strictSame(readFileSync(join(cwd, 'got'), 'utf8').trimEnd().split('\n'), CASES.map(([, words]) => words));
  });
}
