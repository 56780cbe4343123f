import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fromPlain } from '#core/config/node.js';
import { formatYaml } from '#core/config/print.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { refusal, writeFolder } from '../../support/config-files.js';

function plugin(slot, name, defaults) {
  const properties = Object.fromEntries(Object.entries(defaults).map(([key, value]) => [key, { type: typeof value, default: value }]));
  return { slot, name, schema: { type: 'object', additionalProperties: false, properties }, create: () => ({}) };
}

const plugins = [
  ...builtins,
  plugin('env', 'maze', { size: 3, note: '', weights: { a: 1 } }),
  plugin('agent', 'walker', {}),
  plugin('reward', 'judge', {}),
  plugin('clipping', 'narrow', { low: 0.01 }),
  plugin('corruption', 'marks', { count: 5 }),
  plugin('corruption', 'blur', { radius: 1 }),
];

const HEAD = 'recipe: 1\nenv: maze\nagent: walker\npolicy: {model_name: m}\n';

const FILES = {
  'package.json': '{}',
  'recipes/base/recipe.yaml': `${HEAD}defaults: [_self_, {scale: laptop}]
paper: {sources: {kl.coef: {paper: 0.01}}}
clipping: {plugin: asymmetric, low: 0.1, high: 0.3}
advantage: {plugin: grpo, normalize: false}
optimizer: {lr: 0.5}
corruption: {marks: {count: 7}}
vars: {here: '\${recipe.dir:}', double: '\${mul:\${grpo.max_num_steps},2}', passes: '\${grpo.num_passes}'}
`,
  'recipes/base/scale/laptop.yaml': '# @package _global_\ngrpo: {max_num_steps: 50}\n',
  'recipes/base/scale/smoke.yaml': "grpo: {max_num_steps: 2}\nvars: {scaled: '${recipe.dir:}'}\n",
  'recipes/child.yaml': 'recipe: 1\ndefaults: [base, _self_]\nseed: 7\n',
  'mine/recipe.yaml': 'recipe: 1\ndefaults: [../recipes/base/recipe, _self_, {override scale: smoke}]\n',
  'mine/scale/smoke.yaml': 'defaults: [/base/scale/smoke, _self_]\nseed: 8\n',
  'mine/env/README': 'not a config group',
  'recipes/staged/recipe.yaml': `${HEAD}defaults: [_self_, {scale: laptop}]
lora: {plugin: standard, rank: 8}
optimizer: {lr: 0.5}
corruption: [marks]
vars: {twice: '\${mul:\${optimizer.lr},2}'}
stages:
  sft: {objective: sft, lora: none, optimizer: {lr: 2}, corruption: [], env: {weights: {b: 2}}}
  rl: {from: sft, corruption: {blur: {}}}
`,
  'recipes/staged/scale/laptop.yaml': '',
  'recipes/staged/scale/smoke.yaml': 'stages: {sft: null, rl: {seed: 1, corruption: {marks: null}}}\n',
};
const cwd = writeFolder(t, FILES);

function load(ref, ...overrides) {
  return loadRecipe(ref, overrides, { plugins, cwd });
}

async function perStage(pick, ...overrides) {
  const { stages } = await load('staged', ...overrides);
  return Object.fromEntries(stages.map(({ name, config }) => [name, pick(config)]));
}

t.test('slots and overrides', async (t) => {
  const rows = [
    [[], 'agent', { plugin: 'walker' }],
    [['reward=judge'], 'reward', { plugin: 'judge' }],
    [['reward=judge', 'reward.concurrency=64'], 'reward', { plugin: 'judge', concurrency: 64 }],
    [['clipping=narrow'], 'clipping', { plugin: 'narrow', low: 0.01 }],
    [['clipping.plugin=narrow', 'clipping.low=3e-4'], 'clipping', { plugin: 'narrow', low: 3e-4 }],
    [['clipping=asymmetric'], 'clipping.high', 0.3],
    [['clipping=narrow', 'clipping=asymmetric'], 'clipping.high', 0.2],
    [['optimizer=adamw'], 'optimizer.lr', 0.5],
    [['~clipping.low'], 'clipping.low', 0.2],
    [['grpo.num_passes=3'], 'vars.passes', 3],
    [['+grpo.num_passes=3'], 'grpo.num_passes', 3],
    [[], 'vars.passes', 1],
    [['vars.c=narrow', 'clipping=${vars.c}'], 'clipping', { plugin: 'narrow', low: 0.01 }],
    [['vars.c={plugin:narrow}', 'clipping=${vars.c}'], 'clipping', { plugin: 'narrow', low: 0.01 }],
    [['advantage=shuffled'], 'advantage.estimator.normalize', false],
    [['corruption=[blur,marks]'], 'corruption', { blur: { radius: 1 }, marks: { count: 7 } }],
    [['corruption=blur', 'corruption.blur.radius=2'], 'corruption', { blur: { radius: 2 } }],
    [['~corruption.marks'], 'corruption', {}],
    [['optimizer.betas=[0.1,0.2]', 'optimizer.betas.1=0.3'], 'optimizer.betas', [0.1, 0.3]],
    [['optimizer.betas.1=0.3'], 'optimizer.betas', [0.9, 0.3]],
    [['paper.departures=extend_list(a)'], 'paper.departures', ['a']],
    [[], 'paper.sources', { 'kl.coef': { paper: 0.01 } }],
    [['scale=smoke'], 'vars.double', 4],
  ];
  for (const [overrides, key, expected] of rows) {
    const { config } = await load('base', ...overrides);
    const value = key.split('.').reduce((part, step) => part[step], config);
    t.strictSame(value, expected, `${overrides.join(' ')} → ${key}`);
  }
  t.strictSame(Object.keys((await load('base', 'corruption=[blur,marks]')).config.corruption), ['blur', 'marks'], 'a list sets the order');
});

t.test("reward.concurrency is checked, though the plugin's schema does not name it", async (t) => {
  await t.rejects(load('base', 'reward=judge', 'reward.concurrency=0'), /reward.concurrency must be at least 1, not 0/);
});

t.test('origins', async (t) => {
  const recipe = await load('base', 'grpo.max_num_steps=4');
  t.match(recipe.origin('grpo.max_num_steps').history, [{ origin: { line: 2, column: 8 }, value: 50 }, { origin: { kind: 'override' } }]);
  t.match(recipe.origin('seed').history, [{ origin: { label: 'the default' } }]);
  t.equal(recipe.origin('paper.sources.kl.coef.paper').value, 0.01);
  const { history } = (await load('staged')).origin('optimizer.lr', 'sft');
  t.match(history, [{ value: 0.5 }, { value: 2 }]);
});

t.test('a recipe extends another', async (t) => {
  const base = join(cwd, 'recipes/base');
  const child = await load('child', 'scale=smoke');
  t.match(child, { name: 'child', scale: 'smoke', config: { seed: 7, grpo: { max_num_steps: 2 }, vars: { here: base, scaled: base } } });
  t.match(await load('mine', 'env=maze'), { name: 'mine', scale: 'smoke', config: { seed: 8, grpo: { max_num_steps: 2 } } });
  writeFileSync(join(cwd, 'own.yaml'), 'recipe: 1\ndefaults: [miniwob-grpo, _self_]\nseed: 5\n');
  const [own, builtIn] = [await load('own.yaml', 'scale=smoke'), await load('miniwob-grpo', 'scale=smoke', 'seed=5')];
  t.strictSame(own.stages, builtIn.stages);
});

t.test('stages', async (t) => {
  const twice = (config) => config.vars.twice;
  const members = (config) => Object.keys(config.corruption);
  t.match((await load('base')).stages, [{ name: 'train' }]);
  t.strictSame(await perStage(twice), { sft: 4, rl: 1 }, 'interpolations resolve in each stage');
  t.strictSame(await perStage(twice, 'optimizer.lr=3'), { sft: 6, rl: 6 }, 'an override wins in every stage');
  t.strictSame(await perStage(twice, 'stages.rl.optimizer.lr=5', 'optimizer.lr=3'), { sft: 6, rl: 10 });
  t.strictSame(await perStage(twice, '~stages.sft.optimizer'), { sft: 1, rl: 1 });
  t.strictSame(await perStage(twice, '+stages.more.optimizer.lr=4'), { sft: 4, rl: 1, more: 8 });
  t.strictSame(await perStage((config) => config.lora.rank, 'lora.rank=4'), { sft: undefined, rl: 4 }, 'an option goes where it is known');
  t.strictSame(await perStage(members), { sft: [], rl: ['marks', 'blur'] });
  t.strictSame(await perStage(members, '~corruption.marks'), { sft: [], rl: ['blur'] });
  t.strictSame(await perStage(members, '~stages.rl.corruption.marks'), { sft: [], rl: ['blur'] });
  t.strictSame(await perStage(members, 'scale=smoke'), { rl: ['blur'] });
  t.equal((await load('staged')).stages[1].from, 'sft');
  t.equal((await load('staged', 'scale=smoke')).stages[0].from, undefined, 'nothing starts from a removed stage');
  t.equal((await load('staged', 'stages.sft.from=org/model', '~stages.sft')).stages[0].from, 'org/model');
});

t.test('a lock file loads as the same stages', async (t) => {
  process.env.LOCK_TEST_TOKEN = 'hunter2';
  process.env.LOCK_TEST_MAX_TOKENS = '${seed}';
  const overrides = [
    "vars.texts=['no','010','4:00','1e3','\\${a}','\\\\\\${b}','c\\d']",
    'vars.secret=${oc.env:LOCK_TEST_TOKEN}',
    'vars.plain=${oc.env:LOCK_TEST_MAX_TOKENS}',
    'env.note=Bearer ${vars.secret}',
    'advantage=shuffled',
  ];
  const recipe = await load('staged', ...overrides);
  const text = formatYaml(fromPlain({ lock: { format: 1, name: 'staged', fact: '${' }, ...recipe.lockable }, { kind: 'other', label: '' }));
  const run = writeFolder(t, { 'recipe.lock.yaml': text });
  t.equal(recipe.config.env.note, 'Bearer hunter2');
  t.notMatch(text + recipe.resolved.format('json'), 'hunter2');
  process.env.LOCK_TEST_MAX_TOKENS = 'changed';
  const locked = await load(run);
  t.strictSame([locked.name, locked.stages, locked.lockable], ['staged', recipe.stages, recipe.lockable]);

  const { stages } = await load(run, 'optimizer.lr=9', 'stages.sft.seed=1');
  t.match(stages, [{ config: { optimizer: { lr: 9 }, seed: 1 } }, { config: { optimizer: { lr: 9 }, seed: 42 } }]);
  t.match(await refusal(run, () => load(run, 'scale=smoke')), 'a lock file is already at one scale');
});

t.test('all errors come at once, located, with a suggestion', async (t) => {
  const text = `recipe: 1
env: maze
agent: walkr
policy:
  model_name: ???
  generation:
    max_new_token: 5
clipping: {plugin: narrow, high: 1}
seed: \${vars.nope}
`;
  writeFileSync(join(cwd, 'bad.yaml'), text);
  const expected = `bad.yaml:3:1  walkr is not a known agent plugin
  did you mean walker?
bad.yaml:5:3  policy.model_name is missing (???)
  set it: policy.model_name=…
bad.yaml:7:5  policy.generation.max_new_token is not a known key
  did you mean max_new_tokens?
bad.yaml:8:28  clipping.high is not a known key
  it is an option of asymmetric, cispo and gspo, not of the clipping plugin narrow
bad.yaml:9:1  seed: cannot resolve \${vars.nope}: there is no key vars.nope
override +grpo.num_passes=0.5  grpo.num_passes must be a whole number, not 0.5`;
  t.equal((await refusal(cwd, () => load('bad.yaml', '+grpo.num_passes=0.5'))).slice(0, expected.length), expected);
});

t.test('each mistake is named', async (t) => {
  writeFileSync(join(cwd, 'dotted.yaml'), `${HEAD}grpo.num_passes: 2\n`);
  writeFileSync(join(cwd, 'curly.yaml'), `${HEAD}run: {dir: “out”}\n`);
  writeFileSync(join(cwd, 'empty.yaml'), `${HEAD}grpo:\n`);
  writeFileSync(join(cwd, 'bare.yaml'), 'recipe: 1\n');
  writeFileSync(join(cwd, 'plain.yaml'), 'a: 1\n');
  const rows = [
    [['bsae'], /bsae is not a known recipe\n {2}did you mean base\?/],
    [['base', 'scale=smok'], /scale has no option smok.*\n {2}did you mean smoke\?/],
    [['base', '+sed=1'], /sed is not a known key\n {2}did you mean seed\?/],
    [['base', 'lr=1'], /did you mean optimizer\.lr\?/],
    [['base', 'hydra.run.dir=x'], /hydra is not a known key/],
    [['base', '__proto__.a=1'], /__proto__ is not a known key/],
    [['base', 'loss.sample_unit=trun'], /must be one of turn, episode.*\n {2}did you mean turn\?/],
    [['base', 'grpo.num_passes=0'], /grpo\.num_passes must be at least 1, not 0/],
    [['base', 'optimizer.lr=nan'], /optimizer\.lr must be a number, not nan/],
    [['base', 'grpo.val_at_end=no'], /must be true or false, not the text "no"/],
    [['base', 'seed=${oc.env:UNSET_SEED,1}'], /write \$\{oc\.decode:/],
    [['base', 'kl=null'], /kl must be a plugin's name.*\n {2}kl plugins: /],
    [['base', 'corruption=[mark]'], /did you mean marks\?/],
    [['base', 'advantage=shuffled', 'advantage.estimator.x=1'], /advantage\.estimator\.x is not a known key/],
    [['base', 'seed=1,2'], /--multirun/],
    [['staged', 'stages.stf.seed=1'], /stf is not a stage.*\n {2}did you mean sft\?/],
    [['staged', 'stages.sft.lora.rank=1'], /lora\.rank is not a known key \(in stage sft\)/],
    [['staged', 'lora.rnak=1'], /lora\.rnak is not a known key/],
    [['staged', 'stages.sft.from=rl'], /does not come before sft/],
    [['staged', 'stages.rl.from=stf'], /did you mean sft\?/],
    [['staged', 'stages.sft.run.dir=x'], /stage sft cannot set run\.dir/],
    [['dotted.yaml'], /nest it: grpo: \{num_passes: …\}/],
    [['dotted.yaml', 'scale=smoke'], /dotted has no scales/],
    [['curly.yaml'], /^curly\.yaml:5:7 .*curly quotes/],
    [['empty.yaml'], /grpo must be a map, not null\n {2}it is empty/],
    [['bare.yaml'], /env is required[^]*policy\.model_name is required/],
    [['plain.yaml'], /not a recipe\n.*recipe: 1/],
  ];
  for (const [args, message] of rows) t.match(await refusal(cwd, () => load(...args)), message, args.join(' '));
});

t.test('project settings', async (t) => {
  const project = writeFolder(t, {
    'package.json': '{}',
    'recipe.config.yaml': 'recipes: [lab]\nplugins: [./flat.mjs]\ndefaults:\n  seed: 1\n  grpo: {num_passes: 2}\n',
    'flat.mjs': "export default { slot: 'reward', name: 'flat', schema: { properties: { value: { default: 3 } } }, create: () => ({}) };",
    'lab/one.yaml': `${HEAD}seed: 2\nreward: flat\n`,
  });
  const recipe = await loadRecipe('one', [], { plugins, cwd: join(project, 'lab') });
  t.match(recipe.config, { seed: 2, grpo: { num_passes: 2 }, reward: { plugin: 'flat', value: 3 } });
  t.equal(recipe.plugins.at(-1).name, 'flat');

  const rows = [
    [{ 'package.json': '{"recipe": {"plugin": []}}' }, /plugin is not a known project setting\n {2}did you mean plugins\?/],
    [{ 'recipe.config.json': '\ufeff{"plugins": ["./absent.js"]}' }, /cannot load the plugin \.\/absent\.js/],
    [{ 'recipe.config.mjs': "export default { plugins: [{ name: 'x' }] };" }, /is not a plugin/],
    [{ 'recipe.config.json': '{' }, /cannot load the project settings in recipe\.config\.json/],
    [{ 'recipe.config.yaml': 'defaults: {sed: 1}' }, /^recipe\.config\.yaml:1:12 {2}sed is not a known key/],
  ];
  for (const [files, message] of rows) {
    const folder = writeFolder(t, { 'package.json': '{}', 'r.yaml': HEAD, ...files });
    t.match(await refusal(folder, () => loadRecipe('r.yaml', [], { plugins, cwd: folder })), message);
  }
});

t.test('common slips are named', async (t) => {
  const rows = [
    [`${HEAD}grpo:\n  max_num_steps:3\n`, /put a space after the colon in max_num_steps:$/],
    [`${HEAD}optimizer: {lr:1.0e-4}\n`, /put a space after the colon in lr:$/],
    [`${HEAD}scale: smoke\n`, /"override scale: <name>"/],
    [`${HEAD}hydra: {run: {dir: out}}\n`, /the run's folder is run.dir/],
    ['recipe: 1\ndefaults: [base, scale: smoke]\n', /^r.yaml:2:18 {2}scale is listed more than once, as laptop \(recipes.base/],
  ];
  for (const [text, message] of rows) {
    const folder = writeFolder(t, { ...FILES, 'r.yaml': text });
    t.match(await refusal(folder, () => loadRecipe('r.yaml', [], { plugins, cwd: folder })), message);
  }
});

t.test('keeping every training episode lifts the default limit on their size', async (t) => {
  const limit = async (...overrides) => (await loadRecipe('da-grpo', overrides, { plugins: builtins })).config.run.keep_episodes_mb;
  const all = 'run.keep_train_episodes=null';
  t.strictSame([await limit(), await limit(all), await limit(all, 'run.keep_episodes_mb=1000')], [1000, null, 1000]);
});
