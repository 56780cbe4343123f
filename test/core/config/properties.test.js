import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { ConfigError } from '#core/config/index.js';
import { escapeInterpolation } from '#core/config/interpolation.js';
import { fromPlain, toPlain } from '#core/config/node.js';
import { parseAssignments, parseOverride, quote } from '#core/config/override.js';
import { formatYaml } from '#core/config/print.js';
import { Resolution } from '#core/config/resolve.js';
import { environmentOf } from '#core/config/resolvers.js';
import { parseYaml } from '#core/config/yaml.js';

const ORIGIN = { kind: 'file', file: 'test.yaml', line: 1, column: 1 };
const MARKS = [...'ab10.e-_ ,:[]{}()\\\'"$=#~+@?é\t', '${', '${a}', 'null', '1.5'];

function holds(name, arbitrary, check, numRuns = 2000) {
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(arbitrary, check), { seed: 3, numRuns })));
}

function soup(...more) {
  const tokens = fc.array(fc.constantFrom(...MARKS, ...more), { maxLength: 12 }).map((parts) => parts.join(''));
  return fc.oneof({ arbitrary: tokens, weight: 9 }, fc.string({ unit: 'binary' }));
}

function valueOrLocatedError(work) {
  try {
    work();
  } catch (error) {
    assert.ok(error instanceof ConfigError && error.problems.every(({ origin }) => origin), error);
  }
}

function resolved(value) {
  const root = fromPlain({ a: 1, b: { a: [1] }, value }, ORIGIN);
  return toPlain(new Resolution(root, environmentOf({ env: {} })).wholeTree()).value;
}

const CALLS = ['int(', 'float(', 'str(', 'range(', 'sort(', 'choice(', 'glob(', 'tag(', 'zip(', 'extend_list(', 'reverse='];
holds('an override gives a value or a located error', fc.tuple(fc.constantFrom('', 'a=', '+a.b=', '~a='), soup(...CALLS)), (parts) => {
  valueOrLocatedError(() => parseOverride(parts.join('')));
  valueOrLocatedError(() => parseAssignments([parts.join('')]));
});

const RESOLVERS = ['oc.select', 'oc.decode', 'oc.create', 'oc.env', 'oc.dict.values', 'oc.deprecated', 'add', 'mul', 'floordiv', 'max'];
const interpolations = fc.tuple(fc.constantFrom('', ...RESOLVERS.map((name) => `${name}:`)), soup('${b}', '${value}'));
holds('an interpolation gives a value or a located error', interpolations, ([name, text]) => {
  valueOrLocatedError(() => resolved(`\${${name}${text}}`));
  valueOrLocatedError(() => resolved(text));
});

holds('YAML gives a value or a located error', soup('\n', '\n  ', 'a: ', '- ', '&x ', '*x', '<<: ', '!!int ', '|', '---'), (text) => {
  valueOrLocatedError(() => parseYaml(text, 'test.yaml'));
});

holds('any text, quoted, is that text in an override', soup(), (text) => {
  assert.equal(parseAssignments([`a=${quote(text)}`])[0].value, text);
});

holds('any text, escaped, resolves to itself', soup(), (text) => {
  assert.equal(resolved(escapeInterpolation(text)), text);
});

const words = fc.constantFrom('no', 'On', '010', '4:00', '1e3', '1_0', '~', '<<', '__proto__', 'a b', 'a: b', 'a #b', '- a', '');
const scalars = fc.oneof(words, soup('\n'), fc.integer(), fc.double({ noNaN: true }).filter(Boolean), fc.boolean(), fc.constant(null));
const { map } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, scalars, fc.array(tie('value'), { maxLength: 3 }), tie('map')),
  map: fc.array(fc.tuple(fc.oneof(words, soup()), tie('value')), { maxLength: 3 }).map(Object.fromEntries),
}));
holds(
  'printed YAML reads back the same',
  map,
  (value) => assert.deepEqual(toPlain(parseYaml(formatYaml(fromPlain(value, ORIGIN)), 'test.yaml').root), value),
  500,
);
