import t from 'tap';
import { judgeProposal, SearchSession } from '#plugins/env/shared/search/session.js';
import exactMatch from '#plugins/reward/exact_match.js';
import pattern from '#plugins/reward/pattern.js';
import { optionsOf } from '../../support/plugin-options.js';

async function score(plugin, options, text, answers, ending = 'done') {
  const reward = plugin.create(optionsOf(plugin, options), { config: { env: { plugin: 'own' } } });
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

t.test('an empty answer earns nothing from a pattern', async (t) => {
  for (const [source, reply, answers, value] of [
    ['<a>(.*?)</a>', '<a> </a>', [], 0],
    ['<a>(.*?)</a>', '<a></a>', ['2'], 0],
    ['.*', '', [], 0],
    ['(\\d*)', 'none', [], 0],
    ['(\\d*)', 'it is 42.', ['42'], 1],
    ['^(?=.*yes)', 'well, yes', [], 1],
  ]) {
    t.equal((await score(pattern, { pattern: source, format_reward: 0.1 }, reply, answers)).value, value, `${source} on ${reply}`);
  }
});

t.test('an answer without words equals no other', async (t) => {
  for (const [given, answer, expected] of [
    ['', 'A', false],
    ['the', 'A', false],
    ['...', 'A', false],
    ['a.', 'A', true],
    ['the', 'The The', false],
    ['the the', 'The The', true],
    ['?', '!!!', false],
    ['!!!', '!!!', true],
    ['', ' ', false],
  ]) {
    const session = new SearchSession({ maxSteps: 5, data: { question: '?', answers: [answer] } }, undefined, { solver: '' });
    const { goal } = await session.verdict({ ending: 'done', last: { type: 'done', text: `<answer>${given}</answer>` } });
    const { success } = await score(exactMatch, { compare: 'words' }, given, [answer]);
    t.same([goal, success], [expected, expected], `${given} for ${answer}`);
  }
  for (const compare of ['exact', 'number']) t.equal((await score(exactMatch, { compare }, '', [''])).value, 0, compare);

  const passage = { title: 'Perm', text: 'A city — the largest.', hops: 1 };
  const grounded = (question, answer) =>
    judgeProposal({ replies: [`<question>${question}</question><answer>${answer}</answer>`], searches: 0, found: [] }, passage)?.grounded;
  t.strictSame(
    [grounded('Where?', 'Perm'), grounded('Where?', '—'), grounded('Where?', 'the'), grounded('?', 'Perm')],
    [true, undefined, undefined, undefined],
  );
});
