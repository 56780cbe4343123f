import t from 'tap';
import { parseLine } from '#core/recipe/inspect/completion.js';
import { KeyCompleter } from '#core/recipe/inspect/key-completion.js';
import { HEAD, inspectedProject, toyPlugin } from '../../../support/inspected-project.js';

const { cwd, open } = inspectedProject(
  t,
  {
    'r/recipe.yaml': `${HEAD}defaults: [{scale: small}]\nvars: {depth: 1}\nstages: {warm: {}, rl: {lora: standard}}\n`,
    'r/scale/small.yaml': '{}',
    'r/scale/huge.yaml': '{}',
    'plain/config.yaml': 'defaults: [{optim: sgd}]\nfast: true\n',
    'plain/optim/sgd.yaml': 'lr: 1\n',
    'plain/optim/adam.yaml': 'lr: 1\n',
  },
  [toyPlugin('clipping', 'mine')],
);

const CASES = [
  ['r sc', 'scale=', 'scheduler.', 'scheduler='],
  ['r scale=', 'scale=huge', 'scale=small'],
  ['r scale=huge,s', 'scale=huge,small'],
  ['r clipping=', ...['asymmetric', 'cispo', 'gspo', 'mine', 'none', 'symmetric'].map((name) => `clipping=${name}`)],
  ['r clipping.l', 'clipping.low='],
  ['r clipping=none clipping.', 'clipping.plugin='],
  ['r advantage=shuffled advantage.estimator.n', 'advantage.estimator.normalize='],
  ['r lora.ra', 'lora.rank='],
  ['r stages.', 'stages.rl.', 'stages.warm.'],
  ['r stages.warm.lora.r'],
  ['r stages.rl.lora.ra', 'stages.rl.lora.rank='],
  ['r stages.rl.from=w', 'stages.rl.from=warm'],
  ['r loss.sample_unit=', 'loss.sample_unit=episode', 'loss.sample_unit=turn'],
  ['r data.shuffle=', 'data.shuffle=false', 'data.shuffle=true'],
  ['r grpo.max_rollout_turns='],
  ['r grpo.max_rollout_turns=n', 'grpo.max_rollout_turns=null'],
  ['r corruption=[bla', 'corruption=[blank'],
  ['r corruption.blank.', 'corruption.blank.level='],
  ['r run.dir=pl', 'run.dir=plain/'],
  ['r +vars.', '+vars.depth='],
  ['r ~clipping.lo', '~clipping.low'],
  ['r seed=oops polic', 'policy.'],
  ['plain/config.yaml opt', 'optim.', 'optim='],
  ['plain/config.yaml optim=', 'optim=adam', 'optim=sgd'],
  ['plain/config.yaml fast=f', 'fast=false'],
];

t.test('keys and values follow the recipe and the overrides so far', async (t) => {
  for (const [line, ...expected] of CASES) {
    const words = line.split(' ');
    const typed = words.pop();
    const offered = new KeyCompleter(await open(...words), cwd).override(typed).map(({ word }) => word);
    t.strictSame([...new Set(offered.filter((word) => word.startsWith(typed)))].sort(), expected, line);
  }
});

t.test('a line splits as in the shell', async (t) => {
  t.hasStrict(parseLine(`r 'a b' c\\ d "e\\"f" `), { words: ['r', 'a b', 'c d', 'e"f', ''], kept: 0 });
  t.hasStrict(parseLine('r a=b:c', '=:'), { words: ['r', 'a=b:c'], kept: 4 });
  t.hasStrict(parseLine('r a=b:c', '='), { kept: 2 });
  t.hasStrict(parseLine("r a='b:c", '=:'), { words: ['r', 'a=b:c'], kept: 2, openQuote: "'" });
});
