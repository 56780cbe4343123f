import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { compose, sweep } from 'recipe-rl/config';
import t from 'tap';
import { Composer } from '#core/config/composer.js';
import { toPlain } from '#core/config/node.js';
import { refusal, writeFolder } from '../../support/config-files.js';

const folder = writeFolder(t, {
  'config.yaml': 'defaults:\n  - optim: sgd\noptim:\n  lr: 0.2\nscaled: ${mul:${optim.lr},${oc.decode:${oc.env:K,2}}}\ntags: [a]\nn: 0\n',
  'optim/sgd.yaml': 'name: sgd\nlr: 0.1\n',
  'broken.yaml': 'a: ${nope}\nb: ${a}\nc: ${oc.env:UNSET}\n',
  'base.yaml': 'data: {name: a, split: b}\ngrpo: {n: 8, steps: 1}\n',
  'runs/child.yaml': 'defaults: ../base.yaml\ndata: {_override_: true, name: c}\ngrpo: {n: 2}\n',
});
const file = join(folder, 'config.yaml');

t.test('a value knows each place that set it, and what it read', async (t) => {
  const config = compose(file, ['optim.lr=0.5'], { env: {} });
  t.strictSame(config.origin('optim.lr').history, [
    { origin: { kind: 'file', file: join(folder, 'optim/sgd.yaml'), line: 2, column: 1 }, value: 0.1 },
    { origin: { kind: 'file', file, line: 4, column: 3 }, value: 0.2 },
    { origin: { kind: 'override', text: 'optim.lr=0.5' }, value: 0.5 },
  ]);
  const { value, interpolation } = config.origin('scaled');
  t.equal(value, 1);
  t.strictSame(
    interpolation.reads.map((read) => `${read.kind} ${read.name ?? read.path.join('.')}`),
    ['key optim.lr', 'resolver oc.env', 'env K', 'resolver oc.decode', 'resolver mul'],
  );
  t.equal(config.origin('optim.absent'), undefined);
});

t.test('all faults are reported at once, each once', async (t) => {
  const message = await refusal(folder, () => compose(join(folder, 'broken.yaml'), [], { env: {} }));
  t.strictSame(message.match(/^\S+/gm), ['broken.yaml:1:1', 'broken.yaml:3:1']);
});

t.test('user resolvers take plain values, and their errors are located', async (t) => {
  const resolvers = {
    size: ([map], { key }) => `${key} ${Object.keys(map).length}`,
    boom() {
      throw new Error('no luck');
    },
  };
  t.equal(compose(file, ["n='${size:${optim}}'"], { resolvers }).get('n'), 'n 2');
  t.match(await refusal(folder, () => compose(file, ['n=${boom:}'], { resolvers })), /^override n=\$\{boom:\} .*no luck/);
});

t.test('a policy decides how keys merge', async (t) => {
  const policy = { step: (path, _current, incoming) => (path.length === 1 ? { onto: undefined, incoming } : undefined) };
  t.strictSame(toPlain(new Composer(file, { policy }).compose([])).optim, { lr: 0.2 });
});

t.test('extend_list appends', async (t) => {
  t.strictSame(compose(file, ["tags=extend_list(b,'1')", 'tags=extend_list(2)']).get('tags'), ['a', 'b', '1', 2]);
  t.match(await refusal(folder, () => compose(file, ['n=extend_list(1)'])), /not set to a list/);
});

t.test('zip sweeps advance together', async (t) => {
  t.strictSame(
    sweep(file, ['n=zip(1,2)', 'optim.name=a,b', 'optim.lr=zip(0.1,0.2)']).map((job) => Object.values(job.compose().get('optim')).join()),
    ['a,0.1', 'b,0.1', 'a,0.2', 'b,0.2'],
  );
  t.match(await refusal(folder, () => sweep(file, ['n=zip(1,2)', 'optim.lr=zip(1)'])), /optim\.lr has 1 values to zip, but n has 2/);
});

t.test('a quoting error shows an override that works', async (t) => {
  for (const text of ['a=b', 'héllo (x)', 'a,b', 'say "hi"']) {
    const [, typed] = /text,(?: write)? '(n=.*?")'/.exec(await refusal(folder, () => compose(file, [`n=${text}`])));
    t.equal(compose(file, [typed]).get('n'), text);
  }
});

t.test('the nemo-rl dialect inherits by path', async (t) => {
  const config = compose(join(folder, 'runs/child.yaml'), ['grpo.steps=3'], { dialect: 'nemo-rl' });
  t.strictSame(config.get(), { grpo: { n: 2, steps: 3 }, data: { name: 'c' } });
});

t.test('composing writes nothing', async (t) => {
  const before = readdirSync(folder, { recursive: true });
  compose(file, ['hydra.run.dir=out']);
  t.strictSame(readdirSync(folder, { recursive: true }), before);
});
