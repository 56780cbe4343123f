import { join } from 'node:path';
import t from 'tap';
import { checkRecipe } from '#core/recipe/check/index.js';
import { paperText } from '#core/recipe/inspect/paper.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { describedAs } from '../support/bundled-model.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { summaryOf } from '../support/pocket-runs.js';

t.setTimeout(600_000);

const load = (...overrides) => loadRecipe('dr-zero', overrides, { plugins: builtins });
const errorsOf = async (...overrides) => (await checkRecipe(await load(...overrides))).errors.map(({ message }) => message);

t.test("the committed model's settings and tokenizer are those that the almanac gives", (t) => describedAs(t, 'almanac-base'));

t.test("paper scale has the published values, the proposer's too, and asks for the corpus", async (t) => {
  t.match(paperText(await load('scale=paper')), /differs from the paper in none of/);
  const changed = paperText(await load('scale=paper', 'stages.proposer_1.reward.attempts=4'));
  t.match(changed, /in 1 of.*stages.proposer_1.reward.attempts\n +here +4/s);
  t.match((await checkRecipe(await load('scale=paper'))).obstacles, [
    { message: /env.questions is empty/ },
    { message: /env.corpus is not set/ },
  ]);
});

t.test('a frozen stage must come earlier', async (t) => {
  t.match(await errorsOf('stages.proposer_1.reward.solver=solver_1'), [/reward.solver names solver_1, which does not come before/]);
});

t.test("the control shuffles each stage's own estimator", async (t) => {
  const { stages } = await load('advantage=shuffled');
  t.same(
    stages.slice(1, 3).map(({ config }) => config.advantage.estimator.plugin),
    ['hrpo', 'grpo'],
  );
});

t.test('smoke scale trains both in turns, and measures the last solver from the base', async (t) => {
  t.setTimeout(600_000);
  const dir = join(t.testdir(), 'run');
  const { stages, eval: result } = await summaryOf(dir, 'run', 'dr-zero', 'scale=smoke', 'backend.threads=1');
  const learned = readJsonLines(dir, 'metrics.jsonl').filter(({ grad_norm }) => grad_norm > 0);
  t.same(
    [...new Set(learned.map(({ stage }) => stage))],
    [1, 2, 3].flatMap((round) => [`proposer_${round}`, `solver_${round}`]),
  );
  t.strictSame([result.before, result.gain.pairs], [{ ...stages[0].eval.before, measured_in: 'base' }, 16]);

  const passages = (step) => readJsonLines(dir, `episodes/step-${step}.jsonl`).map(({ task }) => task.id);
  t.equal(passages(5)[0], 'proposer/16', 'a proposer goes on where the last one stopped');
  const written = readJsonLines(dir, 'tasks/solver_2.jsonl').map(({ id }) => id);
  t.ok(
    written.every((id) => /^proposed\/proposer\/(1[6-9]|2\d|3[01])$/.test(id)),
    'the second solver has the second fifth of the passages',
  );
  t.equal(passages(7)[0], written[0]);
});
