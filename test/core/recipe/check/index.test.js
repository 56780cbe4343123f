import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { fromPlain } from '#core/config/node.js';
import { formatYaml } from '#core/config/print.js';
import { problemText } from '#core/config/problem.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { listProject } from '#core/recipe/list.js';
import { HEAD, inspectedProject, toyPlugin } from '../../../support/inspected-project.js';
import { mockHub, useEnvironment } from '../../../support/mock-hub.js';

const COMMIT = 'a'.repeat(40);
const llama = JSON.parse(readFileSync(join(packageRoot, 'models/tiny-llama/config.json'), 'utf8'));
const shortConfig = JSON.stringify({ ...llama, max_position_embeddings: 512 });
const life = [];
const refuse = (message) => () => {
  throw new InputError(message);
};

const { cwd, options, open, local } = inspectedProject(
  t,
  {
    'hub/models--org--short/refs/main': COMMIT,
    [`hub/models--org--short/snapshots/${COMMIT}/config.json`]: shortConfig,
    'recipe.config.yaml': 'defaults: {checkpointing: {save_period: 500}}',
    'r.yaml': HEAD,
    'bad.yaml': `${HEAD}grpo:\n  num_generations_per_prompt: 1\n  num_pases: 2\nclipping: {low: wide}\nkl: k33\ncorruption: [blank]\n`,
    'clipped.yaml': `${HEAD}clipping: {plugin: asymmetric, low: 0.2, high: 0.28}\n`,
    'staged.yaml': `${HEAD}kl: {plugin: k3, coef: 0.1}\nstages:\n  warm: {objective: sft}\n  rl: {}\n`,
    'shadowed.yaml': `${HEAD}seed: 1\nstages: {a: {seed: 2}, b: {seed: 3}}\n`,
    'pinned.yaml': `recipe: 1\nenv: counter\nagent: words\npolicy: {model_name: org/short, revision: ${COMMIT}}\n`,
    'cited.yaml': `${HEAD}paper: {sources: {grpo.max_num_step: {paper: 1}, kl.coef: {paper: 1}, clipping.hihg: {paper: 1}}}\n`,
    'vars.yaml': `${HEAD}vars: {n: 2, alias: '\${vars.table}', table: {a: 1}, kl: {plugin: k3, coef: 0.5}, size: s, lr: {s: 1, l: 2}}
seed: \${vars.alias.a}
kl: \${vars.kl}
optimizer: {lr: '\${vars.lr.\${vars.size}}'}
stages: {a: {grpo: {max_num_steps: '\${vars.n}'}}, b: {}}
`,
  },
  [
    toyPlugin('kl', 'circular', { needs: ['objective'] }),
    toyPlugin('reward', 'judged', { needs: ['judge'] }),
    toyPlugin('reward', 'fussy', { create: refuse('reward fussy has no rubric\n  write one') }),
    toyPlugin('env', 'remote', { create: refuse('env remote needs a phone') }),
    toyPlugin('scheduler', 'watched', { create: () => ({ start: () => life.push('start'), dispose: () => life.push('dispose') }) }),
    toyPlugin('advantage', 'pairs', {
      check: (_, { config, key, error }) => config.grpo.num_generations_per_prompt % 2 && error([key], `${key} needs pairs`, 'add one'),
    }),
  ],
);
useEnvironment(t, { HF_HOME: cwd, HF_HUB_OFFLINE: '1' });

async function check(line) {
  const report = await checkRecipe((await open(...line.split(' '))).recipe);
  const texts = (problems) => [...new Set(problems.map((problem) => local(problemText(problem))))];
  return { ...report, errors: texts(report.errors), warnings: texts(report.warnings), obstacles: texts(report.obstacles) };
}

function matchEach(t, texts, patterns, name) {
  t.equal(texts.length, patterns.length, `${name}: how many`, { texts });
  t.match(texts, patterns, name);
}

t.test('the shipped recipes raise no alarm at any scale', async (t) => {
  for (const { name, scales } of (await listProject(cwd, [])).recipes) {
    for (const line of [name, ...scales.map((scale) => `${name} scale=${scale}`)]) {
      const { errors, warnings } = await check(line);
      t.strictSame([...errors, ...warnings], [], line);
    }
  }
});

t.test('errors of the schemas, across keys and of the graph come together, each at its place', async (t) => {
  const patterns = [
    /^bad.yaml:6:3 .* group of one.*\n {2}set it to at least 2/,
    /^bad.yaml:7:3 .*\n {2}did you mean num_passes\?$/,
    /^bad.yaml:8:12 {2}clipping.low must be a number/,
    /^bad.yaml:9:1 .*\n {2}did you mean k3\?$/,
    /^bad.yaml:10:\d+ {2}corruption blank changes screenshot, but env counter shows only text\n {2}remove it/,
  ];
  matchEach(t, (await check('bad.yaml')).errors, patterns, 'bad.yaml');
});

const SHORT = 'r.yaml policy.model_name=org/short';
const G = 'policy.generation';
const NO_EVAL = 'grpo.val_at_start=false grpo.val_at_end=false';

const ERRORS = [
  [`${SHORT} ${G}.max_new_tokens=511`],
  [`${SHORT} ${G}.max_new_tokens=512`, /^override \S+=512 .*the context of org\/short is 512 tokens/],
  [`${SHORT} ${G}.val_max_new_tokens=600`, /val_max_new_tokens is 600/],
  [`${SHORT} ${G}.val_max_new_tokens=600 ${NO_EVAL}`],
  [`${SHORT} policy.max_total_sequence_length=512`],
  [`${SHORT} policy.max_total_sequence_length=513`, /prompt and reply of 513 tokens.*\n.*at most 512/],
  ['r.yaml policy.max_total_sequence_length=200', /^override \S+=200 {2}\S+max_new_tokens is 256/],
  [`r.yaml policy.max_total_sequence_length=200 ${G}.max_new_tokens=few`, /must be a whole number/],
  [`r.yaml policy.model_name=org/absent ${G}.max_new_tokens=999999`],
  ['r.yaml policy.model_name=bundled:absent', /^override \S+ {2}There is no model bundled:absent/],
  ['mobilegym-sim2real corruption=[blank] data.corruption.test=[clean,blank]'],
  ['mobilegym-sim2real corruption=[blank] data.corruption.test=[marks]', /^override data.*names marks.*\n {2}choose among clean, blank/],
  ['mobilegym-sim2real corruption=[blank] data.corruption.train=[clean]', /names clean.*\n.*clean_share/],
  ['r.yaml policy=3 env=nope', /policy must be a map/, /nope is not a known env/],
  ['r.yaml grpo.num_generations_per_prompt=1 objective=sft'],
  ['r.yaml grpo.num_generations_per_prompt=1 objective=sfft', /did you mean sft/],
  ['r.yaml grpo.num_generations_per_prompt=1 grpo.max_num_steps=0'],
  ['r.yaml grpo.num_generations_per_prompt=1 advantage=shuffled', /group of one/],
  ['staged.yaml grpo.num_generations_per_prompt=1', /group of one.*\(in stage rl\)/],
  ['staged.yaml stages.warm.lora=standard', /stage rl continues the adapter of stage warm/],
  ['staged.yaml stages.rl.from=3', /must name an earlier stage or a model/],
  ['staged.yaml stages.rl.from=bundled:absent', /^override stages.rl.from.*\(in stage rl\)/],
  ['r.yaml kl=circular reward=judged', /^override reward=judged .*needs judge/, /^override kl=circular .*cycle: kl → objective → kl/],
  ['r.yaml reward=fussy', /^override reward=fussy {2}reward fussy has no rubric\n {2}write one$/],
  ['r.yaml advantage=pairs grpo.num_generations_per_prompt=3', /^override advantage=pairs {2}advantage needs pairs\n {2}add one$/],
  ['r.yaml advantage=pairs advantage=shuffled grpo.num_generations_per_prompt=3', /advantage.estimator needs pairs/],
  ['mobilegym-sim2real policy.model_name=bundled:tiny-llama', /^override \S+ {2}agent mobilegym reads screenshots/],
];

t.test('rules across keys', async (t) => {
  for (const [line, ...patterns] of ERRORS) matchEach(t, (await check(line)).errors, patterns, line);
});

const WARNINGS = [
  ['r.yaml'],
  ['clipped.yaml', /^clipped.yaml:5:32 {2}clipping.low and clipping.high have no effect in this run: with one update per rollout/],
  ['clipped.yaml grpo.num_passes=2'],
  ['clipped.yaml policy.train_global_batch_size=64'],
  ['clipped.yaml policy.train_global_batch_size=64 loss.sample_unit=episode', /one update per rollout/],
  ['clipped.yaml policy.train_global_batch_size=63 loss.sample_unit=episode'],
  ['r.yaml policy.train_global_batch_size=129 grpo.max_rollout_turns=2', /at most 128 samples/],
  ['mobilegym-sim2real policy.train_global_batch_size=null', /loss.normalize_over has no/, /clipping.high and clipping.dual have no/],
  ['r.yaml objective=sft kl=k3 advantage.normalize=false loss.entropy_coef=1', /the kl slot/, /demonstrations/, /no entropy bonus/],
  ['staged.yaml'],
  ['staged.yaml ~stages.rl', /kl and kl.coef have no effect.*objective sft/],
  ['staged.yaml stages.warm.kl.coef=1', /^override stages.warm.kl.coef=1 /],
  ['staged.yaml clipping.high=1', /\n {2}in stage warm: objective sft.*\n {2}in stage rl: with one update/],
  ['staged.yaml stages.rl.policy.from_scratch=true', /stage rl continues stage warm/],
  ['shadowed.yaml', /^shadowed.yaml:5:1 {2}seed has no effect.*every stage replaces it/],
  ['shadowed.yaml seed=9'],
  [`r.yaml ${G}.val_temperature=0.5`],
  [`r.yaml ${G}.val_temperature=0.5 ${NO_EVAL}`, /val_temperature has no effect.*no evaluation/],
  [`r.yaml ${G}.val_temperature=0.5 ${NO_EVAL} grpo.val_period=10`],
  ['r.yaml grpo.val_period=11 checkpointing.save_period=10', /saved anyway/, /before the first period/],
  [`r.yaml ${G}.val_temperature=0 ${G}.top_p=0.9`],
  [`r.yaml ${G}.val_temperature=0 ${G}.val_top_p=0.9`, /val_top_p has no effect.*greedy/],
  [`r.yaml ${G}.val_temperature=0 ${G}.top_p=0.9 objective=sft`, /top_p has no effect.*greedy/],
  [`r.yaml ${G}.top_k=1 ${G}.top_p=0.9`, /rollouts are all greedy/, /top_p has no effect.*greedy/],
  ['r.yaml grpo.max_num_steps=0 optimizer.lr=1', /nothing is trained/],
  ['r.yaml optimizer.lr=0', /weights never change/],
  ['r.yaml grpo.loop_limit=3 grpo.max_rollout_turns=3'],
  ['r.yaml grpo.loop_limit=4 grpo.max_rollout_turns=3', /episodes end sooner/],
  ['r.yaml kl=k3 kl.coef=0 kl.output_clamp=1', /kl.output_clamp has no effect.*kl.coef is 0/],
  ['r.yaml advantage.normalize=false advantage=shuffled advantage.estimator.epsilon=1', /estimator.epsilon has no effect/],
  ['r.yaml scheduler=cosine scheduler.min_factor=0.1 scheduler.warmup_steps=8'],
  ['r.yaml scheduler=cosine scheduler.min_factor=0.1 scheduler.warmup_steps=9', /min_factor has no effect/],
  ['r.yaml policy.revision=v1', /is a folder/],
  ['pinned.yaml'],
  ['pinned.yaml policy.model_name=org/other', /still names a commit of org\/short/],
  ['r.yaml seed=1 seed=2', /^override seed=1 {2}seed has no effect in this run: override seed=2 undoes it$/],
  ['r.yaml kl=k3 kl.coef=1 kl=none', /^override kl=k3 .*kl=none undoes/, /^override kl.coef=1 .*kl=none undoes/],
  ['r.yaml optimizer.betas=[0.1,0.2] optimizer.betas.0=0.5'],
  ['vars.yaml'],
  ['vars.yaml vars.m=3', /^override vars.m=3 .*no interpolation reads it\n {2}did you mean vars.n\?$/],
  ['vars.yaml ~stages.a', /^vars.yaml:5:8 {2}vars.n has no effect/],
  ['r.yaml vars.__proto__.x=1', /vars.__proto__.x has no effect/],
  ['clipped.yaml lora=standard lora.dropout=0.1'],
  ['r.yaml clipping.high=3 seed=${clipping.high}'],
  ['cited.yaml', /grpo.max_num_step, .*\n {2}did you mean max_num_steps/, /clipping.hihg, .*\n {2}did you mean high/],
];

t.test('settings with no effect', async (t) => {
  for (const [line, ...patterns] of WARNINGS) {
    const { errors, warnings } = await check(line);
    matchEach(t, [...errors, ...warnings], patterns, line);
  }
});

t.test('a lock file spells out every value, and only its overrides are warned of', async (t) => {
  const { lockable } = (await open('vars.yaml', 'stages.a.objective=sft')).recipe;
  writeFileSync(join(cwd, 'lock.yaml'), formatYaml(fromPlain({ lock: { format: 1 }, ...lockable }, { kind: 'other', label: '' })));
  t.strictSame((await check('lock.yaml')).warnings, []);
  matchEach(t, (await check('lock.yaml vars.n=5')).warnings, [/no interpolation reads it/], 'an override');
});

t.test('what this machine lacks is no error of the recipe', async (t) => {
  t.hasStrict(await check('r.yaml env=remote'), { errors: [], obstacles: ['override env=remote  env remote needs a phone'] });
  t.strictSame((await check('r.yaml policy.model_name=org/absent')).unopened, ['org/absent']);
  t.strictSame((await check(SHORT)).unopened, []);
});

t.test('checking starts no plugin, and disposes each', async (t) => {
  await check('r.yaml scheduler=watched');
  t.strictSame(life, ['dispose']);
});

t.test('a run gives the same errors and warnings before it starts', async (t) => {
  const lines = ['clipped.yaml sed=1 corruption=blank', 'clipped.yaml grpo.num_generations_per_prompt=1', 'clipped.yaml env=remote'];
  for (const line of lines) {
    const [file, ...overrides] = line.split(' ');
    const progress = { text: '', write: (text) => (progress.text += text) };
    const error = await run(join(cwd, file), overrides, { plugins: options.plugins, progress }).catch((thrown) => thrown);
    const { errors, warnings, obstacles } = await check(line);
    t.strictSame([error.exitCode, local(error.message)], [2, [...errors, ...obstacles].join('\n')], line);
    t.equal(local(progress.text), warnings.map((warning) => `warning: ${warning}\n`).join(''));
  }
});

t.test('a check asks no server; a run fetches the model once all else is sound, and checks it too', async (t) => {
  const hub = await mockHub(t, { 'config.json': shortConfig, 'tokenizer.json': '{}', 'tokenizer_config.json': '{}' });
  useEnvironment(t, { HF_HOME: join(cwd, 'empty'), HF_ENDPOINT: hub.url });
  const overrides = ['policy.model_name=acme/tiny', `${G}.max_new_tokens=600`];
  const start = (...more) => run(join(cwd, 'r.yaml'), [...overrides, ...more], { plugins: options.plugins });
  t.hasStrict(await check(`r.yaml ${overrides.join(' ')}`), { unopened: ['acme/tiny'] });
  await t.rejects(start('corruption=blank'), { message: /corruption blank/ });
  t.strictSame(hub.requests, []);
  await t.rejects(start(), { exitCode: 2, message: /context of acme\/tiny is 512/ });
});

t.test('an adapter on random weights is an error, unless an earlier stage has trained them', async (t) => {
  const errorsOf = async (...args) => (await checkRecipe((await open(...args)).recipe)).errors.map(({ message }) => message);
  t.same(await errorsOf('r.yaml', 'policy.from_scratch=true', 'lora=standard'), [
    'policy.from_scratch trains random weights, so it needs lora=none',
  ]);
  t.same(await errorsOf('staged.yaml', 'policy.from_scratch=true', 'stages.rl.lora=standard'), []);
});
