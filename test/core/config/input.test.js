import { join } from 'node:path';
import t from 'tap';
import { compose, sweep } from '#core/config/index.js';
import { otherEncodingOf, SAMPLE_BYTES } from '#core/config/read-text.js';
import { refusal, writeFolder } from '../../support/config-files.js';

const TEXT = '# @package a\nname: "héllo 你好"\nnote: |\n  one\n  two\n';

function lines(count, line) {
  return Array.from({ length: count }, (_, i) => line(i + 1)).join('\n');
}

t.test('a file reads the same however it was saved', async (t) => {
  const saved = {
    'plain.yaml': TEXT,
    'short.yml': TEXT,
    'bom.yaml': `\ufeff${TEXT}`,
    'crlf.yaml': TEXT.replaceAll('\n', '\r\n'),
    'cr.yaml': TEXT.replaceAll('\n', '\r'),
    'utf16le.yaml': Buffer.from(`\ufeff${TEXT}`, 'utf16le'),
    'utf16be.yaml': Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16(),
    'utf16-no-bom.yaml': Buffer.from(TEXT, 'utf16le'),
  };
  const folder = writeFolder(t, saved);
  for (const name of Object.keys(saved)) {
    t.strictSame(compose(join(folder, name)).get(), { a: { name: 'héllo 你好', note: 'one\ntwo\n' } }, name);
  }
});

t.test("a file in Windows' code page is read, with a warning that shows the reading", async (t) => {
  const folder = writeFolder(t, { 'c.yaml': Buffer.from('a: \x93Un caf\xe9 tr\xe8s l\xe9ger\x94 pour 2 \x80\n', 'latin1') });
  const warnings = t.capture(process, 'emitWarning');
  t.equal(compose(join(folder, 'c.yaml')).get('a'), '“Un café très léger” pour 2 €');
  t.match(warnings.args(), [[/c\.yaml is not UTF-8, and is read as Windows-1252, which gives "“Un café/]]);
});

t.test('UTF-8 stays UTF-8 where the sample ends inside its first character beyond ASCII', async (t) => {
  for (const [character, before] of [['é', 1], ['中', 2], ['😀', 3]]) {
    t.equal(otherEncodingOf(Buffer.from(`${'x'.repeat(SAMPLE_BYTES - before)}${character}\n`)), undefined, character);
  }
});

const REFUSED = [
  ['tabs', 'a:\n\tb: 1\n', /^c\.yaml:2:1 .*\n {2}indent with spaces/],
  ['a no-break space, and an error further down', 'a:\u00a01\n# note\nb: 2\n', /:1:1 .*no space follows this key/],
  ['a code fence', '```yaml\na: 1\n```\n', /remove the Markdown code fence/],
  ['a second document', 'a: 1\n---\nb: 1\n', /^c\.yaml:2:1 .*one YAML document/],
  ['Latin-1 far into UTF-8', Buffer.from(`a: ${'x'.repeat(200_000)}\nb: café\n`, 'latin1'), /^c\.yaml:2:7 .*not valid UTF-8/],
  ['a control character', 'a: \x1b[1m\n', /^c\.yaml:1:4 .*U\+001B/],
  ['curly quotes around a colon', 'a: “b: c”\n', /curly quotes/],
  ['a bare interpolation in braces', 'a: {b: ${c}}\n', /an interpolation needs quotes/],
  ['an error after a repaired line', 'a: [\n1, *b]\n', /^c\.yaml:2:4 /],
  ['a duplicate key', 'a: 1\nb: 2\na: 3\n', /^c\.yaml:3:1 {2}duplicate key a\n.*c\.yaml:1:1/],
  ['a cycle of references', 'a: ${b}\nb: x${a}\n', /^c\.yaml:1:1 .*cycle: a → b → a\n[^\n]*$/],
  ['a cycle of files', 'defaults: [c]\n', /cycle: c\.yaml → c\.yaml/],
  ['a large file', `a: ${'x'.repeat(2 ** 22)}`, /larger than the limit of 4 MiB/],
  ['deep lists', `a: ${'['.repeat(5000)}${']'.repeat(5000)}`, /nested deeper than the limit of 100/],
  ['deep interpolation', `a: ${'${'.repeat(5000)}b${'}'.repeat(5000)}`, /nested deeper than the limit of 100/],
  ['doubling aliases', `a0: &a0 [1]\n${lines(40, (i) => `a${i}: &a${i} [*a${i - 1}, *a${i - 1}]`)}`, /limit of 1000000 values/],
  ['doubling references', `a0: [1]\n${lines(40, (i) => `a${i}: ['\${a${i - 1}}', '\${a${i - 1}}']`)}`, /limit of 1000000 values/],
  ['doubling text', `a0: x\n${lines(40, (i) => `a${i}: \${a${i - 1}}\${a${i - 1}}`)}`, /limit of \d+ characters/],
  ['a squaring int', `a0: 9\n${lines(40, (i) => `a${i}: \${mul:\${a${i - 1}},\${a${i - 1}}}`)}`, /at most 4300 digits/],
  ['a long chain', `${lines(2000, (i) => `a${i}: \${a${i + 1}}`)}\na2001: 1`, /limit of 250 interpolations/],
  ['text that decodes to itself', "a: ${oc.decode:${b}}\nb: '\\${oc.decode:\\${b}}'\n", /limit/],
  ['a map that creates itself', "a: ${oc.create:${b}}\nb: {c: '${oc.create:${b}}', d: '${oc.create:${b}}'}\n", /limit|cycle/],
];

for (const [name, content, message] of REFUSED) {
  t.test(`${name}: refused with its cause`, async (t) => {
    const folder = writeFolder(t, { 'c.yaml': content });
    t.match(await refusal(folder, () => compose(join(folder, 'c.yaml'))), message);
  });
}

t.test('sweeps past the limit are refused before they are expanded', async (t) => {
  const folder = writeFolder(t, { 'c.yaml': 'a: 1\nb: 1\n' });
  for (const args of [['a=range(1e300)'], ['a=range(1000)', 'b=range(1000)']]) {
    t.match(await refusal(folder, () => sweep(join(folder, 'c.yaml'), args)), /limit of 100000 points/);
  }
});

t.test('valid YAML that is probably a slip keeps its meaning, with a warning', async (t) => {
  const warnings = [];
  const file = join(writeFolder(t, { 'c.yaml': 'a: “b”\nc:\n\u00a0\u00a0d: 1\n' }), 'c.yaml');
  t.equal(compose(file, [], { onWarning: (problem) => warnings.push(problem) }).get('a'), '“b”');
  t.match(warnings, [
    { origin: { line: 1 }, hint: /curly quotes/ },
    { origin: { line: 3 }, hint: /non-breaking/ },
  ]);
});

t.test('__proto__ is only a key', async (t) => {
  const file = join(writeFolder(t, { 'c.yaml': '__proto__: {a: 1}\nb: ${__proto__.a}\n' }), 'c.yaml');
  const config = compose(file, ['+constructor.prototype.c=2', '+__proto__.d=3']).get();
  t.equal(JSON.stringify(config), '{"__proto__":{"a":1,"d":3},"b":1,"constructor":{"prototype":{"c":2}}}');
  t.strictSame([config.a, {}.c, {}.d], [undefined, undefined, undefined]);
});

t.test('what cannot be a value is refused where it is written', async (t) => {
  const folder = writeFolder(t, {
    'base.yaml': 'a: {b: "${open"}\n',
    'child.yaml': 'defaults: base.yaml\na: {b: 1}\n',
    'axis.yaml': 'a: 0\nhydra: {sweeper: {params: {a: }}}\n',
    'call.yaml': 'a: ${today:}\n',
    'secret.yaml': 'a: ${oc.env:TOKEN}\n',
  });
  const refused = (name, overrides, options, read = compose) => refusal(folder, () => read(join(folder, name), overrides, options));
  t.match(await refused('child.yaml', [], { dialect: 'nemo-rl' }), /^base.yaml:1:5 {2}a.b: cannot resolve \$\{open/);
  t.match(await refused('axis.yaml', [], {}, sweep), /^axis.yaml:2:28 {2}hydra.sweeper.params.a is empty/);
  t.match(await refused('call.yaml', [], { resolvers: { today: () => new Date(0) } }), /^call.yaml:1:1 .* not a Date/);
  t.match(await refused('secret.yaml', ['~a=1'], { env: { TOKEN: 'hunter2' } }), "it is '${oc.env:TOKEN}', not 1");
});
