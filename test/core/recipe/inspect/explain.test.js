import t from 'tap';
import { checkRecipe } from '#core/recipe/check/index.js';
import { explain } from '#core/recipe/inspect/explain.js';
import { refusal } from '../../../support/config-files.js';
import { HEAD, inspectedProject } from '../../../support/inspected-project.js';

const { cwd, open, local } = inspectedProject(t, {
  'recipe.config.yaml': 'defaults:\n  optimizer: {lr: 0.5}\n',
  'r/recipe.yaml': `${HEAD}defaults: [_self_, {scale: small}]
optimizer: {lr: 0.4}
clipping: {low: 0.1}
paper: {sources: {optimizer.lr: {paper: 0.01, code: 0.02, note: table 3}}}
vars: {a: 2, b: '\${mul:\${vars.a},3}', spare: 1}
seed: \${add:\${vars.b},\${oc.decode:\${oc.env:INSPECT_OFFSET,1}}}
`,
  'r/scale/small.yaml': 'optimizer: {lr: 0.3}\n',
  'staged.yaml': `${HEAD}stages:\n  warm: {objective: sft, optimizer: {lr: 0.2}}\n  rl: {from: warm}\n`,
  'secret.yaml': `${HEAD}vars: {token: '\${oc.env:INSPECT_TOKEN}', url: 'x/\${vars.token}', login: '\${oc.create:{word: \${vars.token}}}'}
stages:
  a: {vars: {own: '\${oc.env:INSPECT_TOKEN}'}}
  b: {vars: {copy: '\${stages.a.vars.own}'}}
`,
  'plain/config.yaml': 'defaults: [{optim: sgd}, _self_]\noptim: {lr: 2}\nrate: ${optim.lr}\nlost: ${nope}\nkey: ${oc.env:INSPECT_TOKEN}\n',
  'quoted.yaml': 'recipe: "1"\n',
  'plain/optim/sgd.yaml': 'lr: 1\n',
});
process.env.INSPECT_TOKEN = 'hunter2';

async function why(line) {
  const [ref, key, ...overrides] = line.split(' ');
  const subject = await open(ref, ...overrides);
  return local(explain(subject, key, subject.recipe && (await checkRecipe(subject.recipe)).stages));
}

t.test('a value, its meaning, the paper, and all that set it', async (t) => {
  t.equal(
    await why('r optimizer.lr optimizer.lr=0.1'),
    `optimizer.lr = 0.1
  The learning rate, before the scheduler's factor.
  an option of optimizer adamw (the default)
  default: 1.0e-06
  the paper: 0.01; the paper's code: 0.02; table 3 (r/recipe.yaml:8:19)

  set, in this order, by
    recipe.config.yaml:2:15  0.5  (site default)
    r/recipe.yaml:6:13  0.4
    r/scale/small.yaml:1:13  0.3
    override optimizer.lr=0.1  0.1`,
  );
});

t.test('interpolations are followed to their ends', async (t) => {
  t.strictSame((await why('r seed vars.a=5')).split('interpolated\n')[1].split('\n'), [
    '    seed = ${add:${vars.b},${oc.decode:${oc.env:INSPECT_OFFSET,1}}} → 16  r/recipe.yaml:10:1',
    '      vars.b = ${mul:${vars.a},3} → 15  r/recipe.yaml:9:14',
    '        vars.a = 5  override vars.a=5',
    '      the environment variable INSPECT_OFFSET  not set',
  ]);
});

const CASES = [
  ['r clipping.low clipping=none clipping=asymmetric', /7:12 {2}0.1\n.*=none {2}dropped, as clipping becomes none\n.*default {2}0.2$/],
  ['r clipping.low clipping=none', /^clipping.low is not set\n {2}not an option of clipping none/],
  ['r clipping.low ~clipping.low', /0.1\n {4}override ~clipping.low {2}removed\n {4}the default {2}0.2$/],
  ['r clipping.low', /\n {2}no effect: with one update per rollout/],
  ['r clipping clipping=none', /clipping.plugin {2}none {2}override clipping=none\n[^]*chosen/],
  ['r advantage.estimator.normalize advantage=shuffled', /= true\n {2}Divides by/],
  ['r optimizer.betas.1 optimizer.betas.1=0.5', /the default {2}0.999\n.*=0.5 {2}0.5$/],
  ['r grpo', /\n {2}grpo.num_passes {2}1 {2}the default\n/],
  ['r vars.a', /read by vars.b/],
  ['r vars.spare', /no interpolation reads it/],
  ['r paper.url', /^paper.url is not set\n {2}Where to read it/],
  ['r paper.sources.optimizer.lr.code', / = 0.02\n/],
  ['r scale', /^scale = small\n/],
  ['r seed seed=oops', /^seed = oops\n/],
  ['staged.yaml seed', /^seed = 42 {2}\(in every stage\)/],
  ['staged.yaml optimizer.lr', /^optimizer.lr = 0.2 {2}\(in stage warm\)[^]*6:38 {2}0.2 {2}\(stage warm\)\n\n.* = 0.5 {2}\(in stage rl\)/],
  ['staged.yaml stages.warm.optimizer.lr optimizer.lr=0.7', /\(stage warm\)\n {4}override optimizer.lr=0.7 {2}0.7$/],
  ['staged.yaml stages.rl.from', /^from = warm.*\n {2}The earlier stage/],
  ['staged.yaml stages.warm', /objective.plugin {2}sft {2}staged.yaml:6:10/],
  ['staged.yaml stages', /^stages\n {2}warm .*\n {2}rl {2}from warm {2}staged.yaml:7:3$/],
  ['plain/config.yaml optim.lr optim.lr=3', /sgd.yaml:1:1 {2}1\n.*config.yaml:2:9 {2}2\n.*optim.lr=3 {2}3$/],
  ['plain/config.yaml rate', /^rate = 2\n[^]*optim.lr = 2/],
  ['plain/config.yaml lost', /\$\{nope\} → cannot be resolved/],
  ['plain/config.yaml optim', /^optim = sgd\n[^]*optim.lr {2}2/],
];

t.test('swaps, removals, sections, stages and plain files', async (t) => {
  for (const [line, pattern] of CASES) t.match(await why(line), pattern, line);
});

t.test('a secret is shown nowhere', async (t) => {
  const keys = ['vars', 'vars.token', 'vars.url', 'vars.login', 'vars.login.word', 'vars.copy', 'stages.b'];
  for (const line of [...keys.map((key) => `secret.yaml ${key}`), 'plain/config.yaml key']) {
    t.strictSame((await why(line)).match(/hunter2|a secret, not shown/g).at(-1), 'a secret, not shown', line);
    t.notMatch(await why(line), 'hunter2');
  }
  t.notMatch(JSON.stringify((await open('secret.yaml')).recipe.lockable), 'hunter2', 'nor in a lock file, when read across stages');
});

t.test('an unknown key gets a suggestion', async (t) => {
  const rows = [
    ['r policy.generation.max_new_token', /did you mean policy.generation.max_new_tokens\?/],
    ['r lr', /did you mean optimizer.lr\?/],
    ['r loss.weights', /known keys: loss.sample_unit/],
    ['r lora.rank', /not an option of lora none\n.*add lora=standard/],
    ['r seed=1', /looks like an override/],
    ['quoted.yaml seed', /recipe must be 1, without quotes/],
    ['r constructor', /not a known key/],
    ['staged.yaml stages.wram.seed', /did you mean warm\?/],
    ['plain/config.yaml optim.rl', /did you mean optim.lr\?/],
  ];
  for (const [line, pattern] of rows) t.match(await refusal(cwd, () => why(line)), pattern, line);
});

t.test('a file that extends a recipe without "recipe: 1" is told so', async (t) => {
  const project = inspectedProject(t, { 'unmarked.yaml': 'defaults: [miniwob-grpo]\n' });
  t.match(await refusal(project.cwd, () => project.open('unmarked.yaml')), /miniwob-grpo, which was not found[^]*"recipe: 1"/);
});
