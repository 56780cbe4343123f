import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { departuresNote, departuresOf } from '#core/recipe/departures.js';
import { paperText } from '#core/recipe/inspect/paper.js';
import { loadRecipe } from '#core/recipe/load.js';
import { LockFile } from '#core/recipe/lock-file.js';
import { HEAD, inspectedProject } from '../../support/inspected-project.js';

const SCALED = `${HEAD}defaults: [_self_, {scale: small}]\n`;
const { cwd, options, local } = inspectedProject(t, {
  'recipes/own/recipe.yaml': `${SCALED}paper: {title: Own, sources: {optimizer.lr: {paper: 0.1, code: 0.2}, seed: {code: 7}}}
seed: 7
vars: {data: '???'}
optimizer: {lr: 0.1}
stages: {warm: {objective: sft, grpo: {max_num_steps: 3}}, rl: {}}`,
  'recipes/own/scale/paper.yaml': "policy: {revision: '???'}",
  'recipes/own/scale/small.yaml': 'policy: {revision: main}\ngrpo: {num_passes: 2}',
  'recipes/own/beside.yaml': HEAD,
  'recipes/indexed/recipe.yaml': `${SCALED.replace('counter', '{plugin: search, corpus: wiki, questions: [nq]}')}paper: {title: Indexed}`,
  'recipes/indexed/scale/paper.yaml': '{}',
  'recipes/indexed/scale/small.yaml': '{}',
  'recipes/broken/recipe.yaml': SCALED,
  'recipes/broken/scale/paper.yaml': 'grpo: [',
  'recipes/broken/scale/small.yaml': '{}',
  'variant.yaml': 'recipe: 1\ndefaults: [mobilegym-sim2real, _self_]\npolicy: {generation: {top_k: 5}}',
  'retitled.yaml': 'recipe: 1\ndefaults: [mobilegym-sim2real, _self_]\npaper: {title: Mine}\npolicy: {generation: {top_k: 5}}',
  'site/package.json': '{"recipe": {"defaults": {"grpo": {"stuck_limit": 2}}}}',
});
const load = (line, more) => loadRecipe(line.split(' ')[0], line.split(' ').slice(1), { ...options, ...more });
const departures = (recipe, changes) => departuresOf(recipe, recipe.stages.at(-1), changes);
const rows = (recipe, changes) => departures(recipe, changes).map(({ key, value, expected }) => [key, value, expected]);
const keys = (recipe, changes) => departures(recipe, changes).map(({ key }) => key);
const GYM = 'mobilegym-sim2real scale=paper env.root=/gym';
const OWN = 'own vars.data=1 grpo.num_passes=1';

const read = (file) => readFileSync(join(cwd, file), 'utf8');

let locks = 0;
function locked(recipe, earlier) {
  const dir = `run${locks++}`;
  mkdirSync(join(cwd, dir));
  new LockFile(join(cwd, dir), recipe, earlier);
  return `${dir}/recipe.lock.yaml`;
}

for (const [line, expected] of [
  [
    `${GYM} policy.from_scratch=true corruption=[blank] grpo.max_rollout_turns=2 policy.generation.top_k=1`,
    [
      ['grpo.max_rollout_turns', 2, null],
      ['policy.generation.top_k', 1, null],
      ['policy.from_scratch', true, false],
      ['corruption', ['blank'], []],
    ],
  ],
  [`${GYM} kl=none`, [['kl.plugin', 'none', 'k3']]],
  [`${GYM} advantage=shuffled`, [['advantage.plugin', 'shuffled', 'grpo']]],
  [`${GYM} agent.prompt_from=null`, [['agent.prompt_from', null, '???']]],
  [`${GYM} env.step_timeout=1`, [['env.step_timeout', 1, 60]]],
  [`${GYM} ~paper.sources clipping.high=0.2`, [['clipping.high', 0.2, 0.28]]],
  [`${GYM} seed=1 run.dir=x logger=[tensorboard] executor=bullmq guard=[] backend.threads=2 backend.workers=1 env.max_parallel=2`, []],
  [`${GYM} env.url=http://host:1 env.python=py env.step_timeout=600 policy.train_micro_batch_size=2 checkpointing.save_period=5`, []],
  ['mobilegym-sim2real scale=paper', []],
  ['dr-zero scale=paper env.corpus=wiki env.questions=[nq.jsonl] env.url=http://host:1', []],
  ['indexed env.url=http://host:1', [['env.url', 'http://host:1', null]]],
  ['openadapt-grpo scale=paper env.url=http://host:1 env.evaluate_url=http://host:2 env.train_tasks=[a]', []],
  ['da-grpo scale=paper env.root=/osworld corruption.marks.count=3', [['corruption.marks.count', 3, 50]]],
  ['variant.yaml scale=paper', [['policy.generation.top_k', 5, null]]],
  ['retitled.yaml scale=paper', []],
  ['own vars.data=1', [['grpo.num_passes', 2, 1]]],
  [`${OWN} optimizer.lr=0.2 seed=8`, [['optimizer.lr', 0.2, 0.1], ['seed', 8, 7]]],
  [`${OWN} stages.warm.grpo.max_num_steps=1`, [['stages.warm.grpo.max_num_steps', 1, 3]]],
  [`${OWN} ~stages.warm`, [['stages', ['rl'], ['warm', 'rl']]]],
  [`${OWN} +stages.more={}`, [['stages', ['warm', 'rl', 'more'], ['warm', 'rl']]]],
  [`${OWN} +stages.rl.from=bundled:pocket-base`, [['from', 'bundled:pocket-base', null]]],
  ['recipes/own/beside.yaml grpo.num_passes=2', []],
  ['broken', [['scale', 'small', 'paper']]],
]) {
  t.test(line, async (t) => {
    const recipe = await load(line);
    t.strictSame(rows(recipe), expected);
    if (!/scale=paper$/.test(line)) t.strictSame(rows(await load(locked(recipe))), expected, 'and so does its lock file');
  });
}

t.test('a removed member and a replaced env are one departure each, in all stages', async (t) => {
  t.same(keys(await load('da-grpo scale=paper ~corruption.marks')), ['corruption']);
  t.same(keys(await load('dr-zero')).filter((key) => /(^|\.)env\./.test(key)), ['env.plugin']);
});

t.test('site defaults depart', async (t) => {
  t.same(keys(await load(GYM, { cwd: join(cwd, 'site') })), ['grpo.stuck_limit']);
});

t.test('a lock file departs by overrides and edits, and needs no recipe for that', async (t) => {
  const file = locked(await load('own vars.data=1'));
  const apart = { cwd: join(cwd, 'site') };
  t.same(rows(await load(`../${file} grpo.num_passes=1 data.shuffle=false`, apart)), [['data.shuffle', false, true]]);
  t.strictSame(parse(read(locked(await load(file)))), parse(read(file)), 'running it writes the same');
  writeFileSync(join(cwd, file), read(file).replaceAll('stuck_limit: 0', 'stuck_limit: 4'));
  t.same(keys(await load(`../${file}`, apart)).toSorted(), ['grpo.num_passes', 'grpo.stuck_limit']);
});

t.test('a lock file without a paper scale is compared with the recipe of its title', async (t) => {
  const file = locked(await load('variant.yaml scale=paper env.root=/gym'));
  writeFileSync(join(cwd, file), read(file).replace(/^ {2}paper_scale:\n( {4}.*\n)+/m, ''));
  t.notMatch(read(file), 'paper_scale');
  t.same(keys(await load(file)), ['policy.generation.top_k']);
});

t.test('what a resume undid is a departure if steps were taken with it', async (t) => {
  const change = (step, key, expected) => ({ step, stage: 'rl', key, value: null, expected });
  const changes = [change(3, 'grpo.loop_limit', 5), change(4, 'policy.generation.top_k', 1), change(4, 'grpo.max_num_steps', 1)];
  const recipe = await load(OWN);
  t.same([keys(recipe), rows(recipe, changes)], [[], [['policy.generation.top_k', 1, null]]]);
  const text = local(paperText(await load(locked(recipe, { changes }))));
  t.match(text, 'policy.generation.top_k\n    here  1  until the run was resumed\n    scale=paper  null');
});

t.test('diff --paper gives both origins, and the opening note is short', async (t) => {
  const text = local(paperText(await load('own vars.data=1 optimizer.lr=0.2')));
  t.match(text, 'differs from the paper in 2 settings, of which paper.sources lists 1');
  t.match(text, 'grpo.num_passes\n    here  2  recipes/own/scale/small.yaml:2:8\n    scale=paper  1  the default');
  const recipe = await load('da-grpo');
  const lines = departuresNote(recipe, departures(recipe)).split('\n');
  t.match(lines, { length: 8, 0: `in ${departures(recipe).length} settings`, 2: 'stages', 3: 'policy.model_name', 7: 'recipe diff' });
  t.ok(lines.every(({ length }) => length < 120));
});
