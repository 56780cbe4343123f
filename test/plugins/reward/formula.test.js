import t from 'tap';
import { adjusted } from '#plugins/batch/shared/adjusted.js';
import rewards from '#plugins/reward/index.js';

const SIGNS = { '×': '*', '−': '-', '≥': '>=', and: '&&', not: '!' };
const OPTIONS = {
  exact_match: { compare: 'exact' },
  pass_mark: { mark: 0.5 },
  pattern: { pattern: '\\d+', compare: 'exact', format_reward: 0.125 },
  score: {},
  score_format: { format_weight: 0.5 },
  shaped_progress: { side_effect: 0.75, overdue: 0.5, early_stop: 0.25, abort: 0.125 },
  success: {},
};

function valueOf({ formula, terms }) {
  const code = formula.replace(/[×−≥]|\b(and|not)\b/g, (sign) => SIGNS[sign]);
  return Number(new Function(...Object.keys(terms), `return ${code}`)(...Object.values(terms)));
}

for (const [name, options] of Object.entries(OPTIONS)) {
  const reward = rewards.find((plugin) => plugin.name === name).create(options, { config: {} });
  const scores = ['done', 'abort', 'step_limit', 'truncated'].flatMap((ending) =>
    ['7', '8', 'none'].flatMap((text) =>
      [[], ['spilt']].map((sideEffects) => {
        const score = text === '7' ? 1 : 0.25;
        const verdict = { goal: score === 1, progress: score, score, sideEffects, facts: { answers: ['7'] } };
        return reward.score({ ending, turns: [{ reply: { text } }] }, verdict);
      }),
    ),
  );
  const all = [...scores, ...scores.map((score) => adjusted({ score }, 'shaping', -2).score)];
  t.same(all.map(valueOf), all.map(({ value }) => value), `the formula of ${name} gives its value`);
}
