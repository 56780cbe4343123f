import t from 'tap';
import { toPlain } from '#core/config/node.js';
import { differences, differencesText } from '#core/recipe/inspect/diff.js';
import { paperText } from '#core/recipe/inspect/paper.js';
import { HEAD, inspectedProject, toyPlugin } from '../../../support/inspected-project.js';

const SOURCES = `paper:
  title: A paper
  sources:
    seed: {paper: 42}
    kl: {paper: k3, note: section 2}
    kl.coef: {code: 0.001}
    optimizer.lr: {paper: 0.1, code: 0.2}
  departures: [Fewer tasks.]
optimizer: {lr: 0.2}
`;

const { open, local } = inspectedProject(
  t,
  {
    'r.yaml': HEAD,
    'staged.yaml': `${HEAD}stages: {warm: {objective: sft}, rl: {}}\n`,
    'cited.yaml': HEAD + SOURCES,
    'one/recipe.lock.yaml': `${HEAD}lock: {format: 1, versions: {node: 20.19.0}}\nvars: {key: '\${oc.env:INSPECT_UNSET_KEY}'}\n`,
    'two/recipe.lock.yaml': `${HEAD}lock: {format: 1, versions: {node: 22.1.0}}\nreward: {plugin: theirs}\n`,
    'plain.yaml': 'a: 1\nb: {c: null}\n',
  },
  [toyPlugin('corruption', 'blur')],
);
process.env.INSPECT_TOKEN = 'hunter2';

const subject = (line) => open(...line.split(' '));

const CASES = [
  ['r.yaml', 'r.yaml seed=42 policy.max_grad_norm=1.0'],
  ['r.yaml', 'r.yaml optimizer.betas.0=0.5', ['optimizer.betas', [0.9, 0.999], [0.5, 0.999]]],
  ['r.yaml clipping=none', 'r.yaml clipping=none reward=success'],
  ['r.yaml', 'r.yaml vars.token=${oc.env:INSPECT_TOKEN}', ['vars.token', undefined, '${oc.env:INSPECT_TOKEN}']],
  ['r.yaml corruption=[blur,blank]', 'r.yaml corruption=[blank,blur]', ['corruption', ['blur', 'blank'], ['blank', 'blur']]],
  ['staged.yaml', 'staged.yaml seed=1', ['seed', 42, 1]],
  ['staged.yaml', 'staged.yaml stages.warm.seed=1', ['seed', 42, 1, ['warm']]],
  ['staged.yaml', 'staged.yaml stages.rl.from=warm', ['from', undefined, 'warm', ['rl']]],
  ['staged.yaml', 'r.yaml seed=1', ['stages', ['warm', 'rl'], ['train']], ['seed', 42, 1]],
  ['plain.yaml', 'plain.yaml ~a +b.d=null', ['a', 1, undefined], ['b.d', undefined, null]],
  [
    'one',
    'two',
    ['vars.key', '${oc.env:INSPECT_UNSET_KEY}', undefined],
    ['reward.plugin', 'success', 'theirs'],
    ['lock.versions.node', '20.19.0', '22.1.0'],
  ],
];

t.test('recipes, stages, runs and plain files', async (t) => {
  for (const [first, second, ...expected] of CASES) {
    const rows = differences(await subject(first), await subject(second));
    const found = rows.map(({ key, a, b, stages }) => [key, a && toPlain(a), b && toPlain(b), ...(stages ? [stages] : [])]);
    t.strictSame(found, expected, `${first} | ${second}`);
  }
});

t.test('the table says which stages it compares', async (t) => {
  t.equal(
    local(differencesText(await subject('staged.yaml'), await subject('r.yaml vars.x=1'), ['old', 'new'])).replace(/^ {3,}/m, ''),
    'a: old\nb: new\nstages compared: rl with train\n\na  b\n  stages  [warm, rl]  [train]\n  vars.x  (absent)  1',
  );
});

t.test('departures from the paper, each with its source', async (t) => {
  const paper = async (line) => local(paperText((await subject(line)).recipe));
  t.equal(
    await paper('cited.yaml kl=none'),
    `A paper
cited differs from the paper in 1 of 4 published settings

  kl
    here  none  override kl=none
    the paper  k3  cited.yaml:9:10
    section 2

The paper and its code disagree, and this follows one of them:
  optimizer.lr
    here  0.2  cited.yaml:13:13
    the paper  0.1  cited.yaml:11:20
    its code  0.2  cited.yaml:11:32

Departures on purpose (paper.departures):
  - Fewer tasks.`,
  );
  t.match(await paper('cited.yaml kl=k3'), 'in none of 4');
  t.match(await paper('mobilegym-sim2real scale=paper'), /in none of \d+/);
  t.equal(await paper('staged.yaml'), 'staged (stage rl) lists no published values: paper.sources is empty');
});
