import { join } from 'node:path';
import t from 'tap';
import exactMatch from '#plugins/reward/exact_match.js';
import userFunction from '#plugins/reward/function.js';
import pattern from '#plugins/reward/pattern.js';
import { optionsOf } from '../../support/plugin-options.js';

async function score(plugin, options, text, answers, ending = 'done') {
  const reward = plugin.create(optionsOf(plugin, options), { config: { env: { plugin: 'own' } } });
  await reward.start?.();
  return reward.score({ ending, task: { data: { level: 3 } }, turns: [{ reply: { text } }] }, { facts: { answers } });
}

t.test('exact_match', async (t) => {
  for (const [compare, reply, answer, expected] of [
    ['exact', ' Paris\n', 'Paris', 1],
    ['exact', 'paris', 'Paris', 0],
    ['exact', 'cafe\u0301', 'café', 1],
    ['exact', '1.50', '1.5', 0],
    ['exact', '1.50', 1.5, 1],
    ['exact', '0.0000001', 1e-7, 1],
    ['exact', '0.1', 0.1, 1],
    ['words', 'The U.S.!', 'us', 1],
    ['words', 'a', 'A', 1],
    ['words', '', 'A', 0],
    ['words', '-', '+', 0],
    ['number', '+1,234.50', '1234.5', 1],
    ['number', '1,5', '15', 0],
    ['number', '-0.0', '0', 1],
    ['number', '', '0', 0],
    ['number', '-3', '3', 0],
    ['number', '100', '1', 0],
    ['number', '12345678901234567891', '12345678901234567890', 0],
    ['number', '1/2', '1/2', 1],
  ]) {
    t.equal((await score(exactMatch, { compare }, reply, ['other', answer])).value, expected, `${compare}: ${reply} for ${answer}`);
  }
  t.equal((await score(exactMatch, {}, '12', ['12'], 'truncated')).value, 0, 'a reply that was cut');
  await t.rejects(score(exactMatch, {}, '', []), /env own gives no answer/);
});

t.test('pattern', async (t) => {
  const options = { pattern: '<a>(.*?)</a>', format_reward: 0.1 };
  const cases = [
    ['<a>1</a> or <a>\n2\n</a>', ['2'], { value: 1, success: true }],
    ['<a>2</a> or <a>1</a>', ['2'], { value: 0.1, success: false }],
    ['2', ['2'], { value: 0, success: false }],
    ['<a>any</a>', [], { value: 1, success: true }],
  ];
  for (const [reply, answers, expected] of cases) t.hasStrict(await score(pattern, options, reply, answers), expected, reply);
});

t.test('function', async (t) => {
  const dir = t.testdir({
    'reward.mjs': `export const length = async ({ reply, answers, row }) => reply.length / answers.length / row.level;
      export const yes = () => true;
      export const whole = () => ({ value: 0.2, success: true, terms: { style: 1 } });
      export const labels = () => ({ value: 1, terms: { kind: 'good' } });
      export const forgets = () => {};
      export const hangs = () => new Promise(() => {});`,
    'broken.mjs': 'export default (',
  });
  const by = (name, more) => score(userFunction, { file: join(dir, 'reward.mjs'), name, ...more }, 'abc', ['a', 'b']);
  t.hasStrict(await by('length'), { value: 0.5, success: false });
  t.hasStrict(await by('length', { success_from: 0.5 }), { success: true });
  t.hasStrict(await by('yes'), { value: 1, success: true });
  t.strictSame(await by('whole'), { value: 0.2, success: true, terms: { style: 1 } });
  await t.rejects(by('forgets'), /returned undefined/);
  await t.rejects(by('labels'), /terms must be/);
  await t.rejects(by('hangs', { timeout: 0.01 }), /reward.mjs/);
  await t.rejects(by('default'), /no function named default\n {2}set reward.name to one of: forgets/);
  await t.rejects(by('yes', { file: join(dir, 'broken.mjs') }), /broken.mjs cannot be loaded/);
  await t.rejects(by('yes', { file: join(dir, 'gone.mjs') }), /reward.file names .*gone.mjs, which does not exist/);
});
