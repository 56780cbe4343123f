import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { openEditor } from '../../../support/language-server.js';

const editor = await openEditor(t, packageRoot);
const read = (path) => readFileSync(join(packageRoot, path), 'utf8');

/** The server waits a moment before it checks a document, so all are opened at once. */
async function checkAll(t, cases) {
  const found = await Promise.all(cases.map(([text]) => editor.diagnostics(text)));
  cases.forEach(([text, ...expected], index) => {
    if (expected.length === 0 || found[index].length !== expected.length) t.strictSame(found[index], expected, JSON.stringify(text));
    else t.match(found[index], expected, JSON.stringify(text));
  });
}

await t.test('completion', async (t) => {
  for (const [text, expected] of [
    ['clipping: ‸', ['asymmetric', 'none']],
    ['clipping:\n  plugin: ‸', ['asymmetric', 'none']],
    ['clipping:\n  plugin: asymmetric\n  ‸', ['dual', 'high', 'low']],
    ['scheduler:\n  ‸', ['min_factor', 'plugin', 'warmup_steps']],
    ['advantage:\n  plugin: shuffled\n  estimator:\n    plugin: grpo\n    ‸', ['epsilon', 'normalize']],
    ['corruption:\n  ‸', ['blank']],
    ['corruption:\n  - ‸', ['blank']],
    ['corruption:\n  blank:\n    ‸', ['level']],
    ['loss:\n  sample_unit: ‸', ['episode', 'turn']],
    ['data:\n  shuffle: ‸', ['false', 'true']],
    ['policy:\n  generation:\n    max_new‸', ['max_new_tokens']],
    ['stages:\n  first:\n    ‸', ['from', 'grpo', 'optimizer']],
    ['stages:\n  first:\n    kl:\n      plugin: k3\n      ‸', ['coef']],
    ['defaults:\n  - ‸', ['_self_', 'scale']],
    ['defaults:\n  - scale: ‸', ['laptop', 'paper', 'smoke']],
    ['recipe: 1\n‸', ['defaults', 'env', 'grpo', 'stages']],
  ]) {
    const labels = await editor.completions(text);
    t.strictSame(expected.filter((label) => !labels.includes(label)), [], JSON.stringify(text), { labels });
  }
  t.notOk((await editor.completions('clipping:\n  plugin: none\n  ‸')).includes('low'), "not another plugin's options");
});

await t.test('hover', async (t) => {
  const { properties: fixed } = JSON.parse(read('schemas/config.schema.json'));
  const { description, properties } = JSON.parse(read('schemas/kl/k3.schema.json'));
  for (const [text, expected] of [
    ['kl: {plugin: k3, co‸ef: 0.1}', `${properties.coef.description}\n\nDefault: ${properties.coef.default}`],
    ['kl:\n  co‸ef: ${vars.coef}', properties.coef.description],
    ['k‸l: {plugin: k3}', fixed.kl.description],
    ['kl: k‸3', description.replaceAll('+', '\\+')],
    ['kl: {plugin: k‸3}', description.replaceAll('+', '\\+')],
    ['stages:\n  a:\n    grpo: {num_pa‸sses: 2}', fixed.grpo.properties.num_passes.description],
  ]) {
    const shown = await editor.hover(text);
    t.match(shown, expected, JSON.stringify(text));
    t.notMatch(shown, '||');
  }
});

await t.test('a mistake gets one diagnostic, at its place', (t) => {
  return checkAll(t, [
    ['policy:\n  generation:\n    max_new_token: 5', '3:5 Property max_new_token is not allowed.'],
    ['polciy: {}', '1:1 Property polciy is not allowed.'],
    ['clipping:\n  plugin: asymmetric\n  hihg: 0.3', '3:3 Property hihg is not allowed.'],
    ['clipping: {plugin: none, low: 0.1}', '1:26 Property low is not allowed.'],
    ['clipping: {hihg: 0.3}', '1:12 Property hihg is not allowed.'],
    ['clipping: {plugin: "${vars.name}", hihg: 0.3}', '1:36 Property hihg is not allowed.'],
    ['clipping: asymetric', /^1:11 Value is not accepted.*"asymmetric"/],
    ['clipping: {plugin: asymetric, low: 0.1}', /^1:20 Value is not accepted.*"asymmetric"/],
    ['clipping: {plugin: asymmetric, low: 2}', /^1:37 Value is above the maximum of 1/],
    ['optimizer: {lr: fast}', '1:17 Incorrect type. Expected "number".'],
    ['optimizer: {betas: [0.9, high]}', '1:26 Incorrect type. Expected "number".'],
    ['grpo: {loop_limit: 1}', /^1:20 /],
    ['grpo: many', /^1:7 Expected a map/],
    ['loss: {sample_unit: step}', /^1:21 Value is not accepted.*"turn"/],
    ['advantage: {plugin: shuffled, estimator: {plugin: grpo, epsilom: 1}}', '1:57 Property epsilom is not allowed.'],
    ['corruption: [blnak]', /^1:14 Value is not accepted.*"blank"/],
    ['corruption: {blank: {levle: 1}}', '1:22 Property levle is not allowed.'],
    ['corruption: [{blank: {levle: 1}}]', '1:23 Property levle is not allowed.'],
    ['corruption: {plugin: blank}', '1:14 Property plugin is not allowed.'],
    ['stages: {a: {kl: {plugin: k3, ceof: 1}}}', '1:31 Property ceof is not allowed.'],
    ['stages: {a: {stages: {}}}', '1:14 Property stages is not allowed.'],
    ['stages: {a/b: {}}', /^1:10 Use letters/],
    ['defaults: [{scale: smoke, other: x}]', /^1:12 /],
    ['recipe: 2', '1:9 Value must be 1.'],
  ]);
});

await t.test('what a file may say gets none', (t) => {
  const lock = read('test/core/run/format-1/recipe.lock.yaml');
  const texts = [
    '# only a comment\n',
    'seed: ???\ngrpo: ???\nenv: ???\nkl:\n  plugin: ???\n  coef: ???',
    'seed: ${vars.seed}\ngrpo: ${vars.grpo}\nclipping: ${vars.clipping}\ncorruption: ${vars.list}\nvars: {any: [thing]}',
    'loss:\n  sample_unit: ${vars.unit}\ndata:\n  shuffle: ${vars.on}\noptimizer:\n  betas: [0.9, "${vars.b}"]',
    'env:\n  plugin: miniwob\n  tasks: ${vars.tasks}\n  index_url: ${oc.env:INDEX}\n  max_clicks: {a: "???"}',
    'data: {shuffle: no}\ngrpo: {max_num_steps: 1_000}\noptimizer: {lr: 1e-6}',
    'model: auto\nadvantage: {plugin: shuffled, estimator: grpo}',
    'corruption: blank',
    'corruption: [blank]\nstages: {a: {corruption: [{blank: {level: 0}}]}, b: {corruption: {blank: null}}, c: {corruption: null}}',
    'stages: {warm_start: null, next: {from: warm_start}, last: {}}',
    'defaults: [miniwob-grpo, _self_, {optional extra@vars: [a, b]}, {other: null}, {override scale: smoke}]',
    'vars: {base: &base {low: 0.1}}\nclipping: {<<: *base, plugin: asymmetric}',
    lock.replace('plugin: counter', 'plugin: pocket').replace('plugin: words', 'plugin: mobilegym'),
  ];
  return checkAll(t, texts.map((text) => [text]));
});

await t.test('the shipped recipes and scale files get none', async (t) => {
  const names = readdirSync(join(packageRoot, 'recipes'), { recursive: true }).filter((name) => name.endsWith('.yaml'));
  t.ok(names.length > 5);
  const check = async (path) => {
    t.strictSame(await editor.diagnostics(read(path), path), [], path);
    t.match(await editor.diagnostics(`${read(path)}\nsede: 1\n`, path), [/Property sede is not allowed/], 'though the schema applies');
  };
  await Promise.all(names.map((name) => check(join('recipes', name))));
});
