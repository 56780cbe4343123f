import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { isCorrect } from '#plugins/reward/math/compare.js';
import { created } from '../../support/corruption.js';
import { goldenPath } from '../../support/golden.js';

const { raw } = String;
const boxed = (answer) => raw`So it is $\boxed{${answer}}$.`;
/** Each line is two answers around `::`. */
const pairs = (table) => table.trim().split('\n').map((line) => line.split('::').map((side) => side.trim()));

for (const name of ['development', 'held-out']) {
  t.test(`agrees with math-verify on 98% of the ${name} pairs`, async (t) => {
    const rows = readFileSync(goldenPath('math', `${name}.jsonl`), 'utf8').trim().split('\n').map((line) => JSON.parse(line));
    t.strictSame([rows.length, rows.filter(({ equal }) => equal).length], [500, 250]);
    const differing = rows.filter(({ reply, answer, equal }) => isCorrect(reply, answer) !== equal);
    t.ok(differing.length <= 10, `${differing.length} differ`, { differing });
  });
}

t.test('equal answers', async (t) => {
  for (const [one, other] of pairs(raw`
    \dfrac{1}{2} :: 0.5
    2 1/2 :: 2.5
    0.1\overline{6} :: 1/6
    0.333333 :: \frac13
    4.5e33 :: 45 \cdot 10^{32}
    2^{2005}-2 :: 2(2^{2004}-1)
    2024! :: 2024 \cdot 2023!
    \binom{100}{50} :: \frac{100!}{50!^2}
    {5 \choose 2} :: 10
    sqrt(8) :: 2√2
    \sqrt[3]{-8} :: -2
    \sqrt{3+2\sqrt2} :: 1+\sqrt2
    (1+i)^2 :: 2i
    \sin 30^\circ :: \log_4 2
    \cos\frac{\pi}{2} :: 0
    \tan^{-1} 1 :: \pi/4
    \sin^2 x + \cos^2 x :: 1
    \sqrt{x^2} :: |x|
    \left\lceil \frac{n}{2} \right\rceil :: -\lfloor -n/2 \rfloor
    \binom{n}{2} :: n(n-1)/2
    (n+1)! :: (n+1) \cdot n!
    \frac{1}{3} \approx 0.33 :: 1/3
    2 + 3 = 5 :: 5
    f(x) = 2x :: x + x
    \mathrm{r} = 5 :: 5
    3:4 :: 0.75
    52_8 :: 52
    18 dollars :: 18
    1.5 million dollars :: 1,500,000
    \$2 \text{ billion} :: 2 \cdot 10^9
    \mathbf{a} + 2\mathbf{b} :: 2b + a
    9.8 \text{ m}/\text{s}^2 :: 9.8
    x < 1 \text{ or } x >= 2 :: (-\infty, 1) \cup [2, \infty)
    \{x \mid x > 0\} :: (0, \infty)
    x \neq 2 :: 2 \ne x
    x = \pm 2 :: -2, 2
    x = 1, y = 2 :: (1, 2)
    \mathbb{R} :: (-\infty, +\infty)
    \frac{1}{2},\sqrt{x} :: \sqrt x, 0.5
    \frac12 \begin{pmatrix} 2 \\ 4 \\ \end{pmatrix} :: \left[\begin{array}{r} 1 \\ 2 \end{array}\right]
    \text{No solution} :: no solution
    2^{2^{2024}} :: 2^{ 2^{2024} }
  `)) {
    t.ok(isCorrect(boxed(one), other) && isCorrect(boxed(other), one), `${one} = ${other}`);
  }
});

t.test('unequal answers', async (t) => {
  for (const [one, other] of pairs(raw`
    0.33 :: \frac13
    0.0000001 :: 0.0000002
    10^{-20}\pi :: 0
    12345678901234567891 :: 12345678901234567890
    2^{2005}-1 :: 2^{2005}
    2^{2^{2024}} :: 2^{2^{2025}}
    \frac{1}{0} :: \frac{2}{0}
    \frac{1}{0} :: \infty
    2 1/2 :: 21/2
    5!! :: 120!
    |x| :: x
    \lfloor n/3 \rfloor :: \lfloor (n+1)/3 \rfloor
    x_1 :: x_2
    x^2 + y^2 = 1 :: 1
    x = x :: y = 2x
    2 + 3 = 6 :: 6
    x = 1, y = 2 :: x = 2, y = 1
    x < 1 :: -x < -1
    1:2:3 :: 1:3:2
    \{1, 2\} :: (1, 2)
    5 \text{ or 6} :: 5
    5 or 6 :: 5
    5 \text{ maybe } 6 :: 5
    50\% :: 5000\%
    0.27\% :: 0.27
    4:30 \text{ a.m.} :: 4:30 \text{ p.m.}
    lemon :: melon
    no :: on
    101_2 :: 101_3
    ABC :: ACB
    5 \text{ million} :: 5
    5 \text{ or more} :: 5
    5 squared :: 5
    2 thirds :: 2
    2\mathbf{a} :: 2\mathbf{b}
    \text{ABC} :: \text{CBA}
    A :: a
    \text{} :: \,
  `)) {
    t.notOk(isCorrect(boxed(one), other) || isCorrect(boxed(other), one), `${one} ≠ ${other}`);
  }
});

t.test('the answer is read, and the reasoning is not', async (t) => {
  for (const [reply, expected] of [
    ['12', true],
    [raw`\boxed{7} is wrong, since 3 is odd. So \boxed{12}. This answer is 5 more.`, true],
    [raw`$\boxed 12$`, true],
    [raw`\boxed{12} or rather \boxed{7}`, false],
    [raw`\boxed{7} or \boxed{12}`, false],
    [raw`$\boxed{12}$ or 7.`, false],
    [raw`\boxed{12} or 24/2`, true],
    [raw`\boxed{12} or 720 minutes`, true],
    ['\\boxed{12}\nNo.\nAnswer: 7', false],
    ['\\boxed{12}\n**Final Answer:** There are 12 in 2 rows.', true],
    [raw`\boxed{12} and so \boxed{1`, false],
    ['**Answer:** $12', true],
    ['**Final Answer**:\n\\[\n12\n\\]', true],
    ['The answer is 12. We checked 3 cases.', true],
    ['The answer is $12$ since $x > 0$.', true],
    ['Answer: The value of $x$ is $12$.', true],
    ['Answer: She has 12 eggs.', true],
    ['Answer: It is not 12.', false],
    ['Answer: She has 7 or 12 eggs.', false],
    ['The answer is $12$ or $7$.', false],
    [raw`\boxed{7}, or maybe \boxed{12}`, false],
    [raw`$\boxed{7}$ Or $\boxed{12}$`, false],
    [raw`\boxed{24/2} or, in short, \boxed{12}`, true],
    ...['$12$ or maybe $7$', '$12$ or 7', '7 or $12$', '12\nor 7', 'not $12$', 'less than 12', 'at least $12$', 'the square root of 12']
      .concat(['-$12$', '$12$ + $1$', '$12$ million', '7, since $x=12$'])
      .map((stated) => [`The answer is ${stated}.`, false]),
    ...['12, because $x=7$', '$12$ or 12.0', 'that Ann has 12 more than Bo'].map((stated) => [`The answer is ${stated}.`, true]),
    ['#### 1. Count\n7 + 5\n#### 12', true],
    ['<think>7</think> <answer>\n12\n</answer>', true],
    ['<think>\\boxed{7}</think>12', true],
    ['\\boxed{12}</think>I cannot tell.', false],
    ['<think>\\boxed{12}', false],
    ['First we have 7, and then 12', false],
    ['', false],
  ]) {
    t.equal(isCorrect(reply, '12'), expected, reply);
  }
  for (const answer of ['7 + 5 = 12\n#### 12', raw`Thus $\boxed{12}$.`, '$12$', 12]) t.ok(isCorrect(boxed(12), answer), `from ${answer}`);
  t.ok(isCorrect(boxed('10^{-7}'), 1e-7));
});

const HOSTILE = [
  '9^{9^{9^{9^9}}}',
  '(10^{9})!',
  '((9!)!)!',
  raw`\binom{10^{99}}{10^{98}}`,
  raw`\sqrt[10^{-300}]{2}`,
  raw`\sin(10^{300}i)`,
  '1.5e999999999',
  raw`\def\a#1{\a{#1#1}}\a x`,
  raw`\begin{alignat}{999999999}1\end{alignat}`,
  raw`\begin{array}{*{999999999}{c}}1\end{array}`,
  'process.exit(1)',
  'constructor',
  `${'('.repeat(240)}1${')'.repeat(240)}`,
  `${'{'.repeat(240)}2${'}'.repeat(240)}`,
  `${'\\{1,'.repeat(30)}2${'\\}'.repeat(30)}`,
  `${'('.repeat(100_000)}1`,
  '(x+2000)!'.repeat(50),
];

t.test('a hostile reply is wrong, and no error', async (t) => {
  for (const answer of HOSTILE) t.equal(isCorrect(boxed(answer), '1'), false, answer.slice(0, 40));
  for (const piece of ['\\boxed{', '\\boxed{2} ', 'answer: ', '$', ' ', '#### ', '\\(', '<think>', '9']) {
    t.equal(isCorrect(`Answer: ${piece.repeat(30_000)}`, '1'), false, `many of "${piece}"`);
  }
  const pieces = raw`1 0 9 . , x i ( ) [ ] { } ^ _ ! % | - / = < > : & \\ \{ \} \frac \sqrt \binom \log \sin \pm \cup \in \approx \infty`;
  const more = raw`\text{a} \left( \right) \overline \mathbb \over \lfloor \rfloor \begin{pmatrix} \end{pmatrix} ' ² é`;
  const answers = fc.array(fc.constantFrom(...`${pieces} ${more}`.split(' ')), { maxLength: 7 }).map((some) => some.join(' '));
  const isSymmetric = (one, other) => isCorrect(boxed(one), boxed(other)) === isCorrect(boxed(other), boxed(one));
  t.doesNotThrow(() => fc.assert(fc.property(answers, fc.oneof(answers, fc.constant('1')), isSymmetric), { seed: 1, numRuns: 500 }));
});

t.test('the plugin', async (t) => {
  const reward = created('reward', 'math', {}, { config: { env: { plugin: 'own' } } });
  const score = (text, answers, ending = 'done') => reward.score({ ending, turns: [{ reply: { text } }] }, { facts: { answers } });
  t.strictSame(await score(boxed('1/2'), ['3', 0.5]), { value: 1, success: true, terms: { correct: 1 }, formula: 'correct' });
  t.has(await score(boxed('1/3'), ['3', 0.5]), { value: 0, success: false });
  t.has(await score(boxed(3), ['3'], 'truncated'), { value: 0 }, 'a reply that was cut');
  await t.rejects(score('3', []), /env own gives no answer/);
});
