import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { mergeRun } from '#core/run/merge.js';
import { summaryText } from '#core/run/result-text.js';
import { readJsonLines } from '../../../support/counter-recipe.js';
import { load, questions, writeQuestionRecipe, writeRows } from '../../../support/question-recipe.js';

const chats = (...numbers) =>
  questions(...numbers).map(({ prompt, answer }) => ({
    messages: [
      { role: 'user', content: prompt },
      { role: 'assistant', content: answer },
    ],
  }));

/** A warm start on these demonstrations, then a step on the questions. */
function twoStages(dir, demonstrations, keys = {}) {
  const env = { plugin: 'demonstrations', from: writeRows(dir, 'chats.jsonl', demonstrations) };
  const grpo = { num_prompts_per_step: demonstrations.length, val_at_start: false, val_at_end: false, val_period: 0 };
  const stages = { warm: { env, objective: 'sft', reward: 'success', grpo }, rl: {} };
  return writeQuestionRecipe(dir, { reward: 'success', run: { dir: join(dir, 'run') }, stages, ...keys });
}

t.test('a test task that any stage trained on is left out and counted, wherever the weights go', async (t) => {
  const dir = t.testdir();
  const file = twoStages(dir, chats(5, 20), { lora: 'standard' });
  const { summary, dir: runDir } = await run(file);
  const held = { episodes: 2, left_out: 1 };
  t.hasStrict(summary.eval, { before: held, after: held, gain: { pairs: 2 } });
  t.match(summaryText(summary, runDir), /2 held-out episodes.*\n {2}left out: 1 test task that the weights trained on/);

  const other = `env.test_file='${writeRows(dir, 'other.jsonl', questions(1, 20, 21))}'`;
  const mixed = { episodes: 1, left_out: 2 };
  const evaluated = (await evaluateRecipe(runDir, [other, "env.template='Tell me: {prompt}'"], load)).summary;
  t.hasStrict(evaluated.eval, { episodes: 1, after: mixed }, 'on another split, in another template');

  const merged = await mergeRun(runDir, load, { out: join(dir, 'merged'), dtype: 'float32' });
  for (const [index, start] of [`policy.model_name='${merged}'`, `lora.restore_from='${runDir}/checkpoints/step-2'`].entries()) {
    const overrides = ['~stages.warm', start, other, `run.dir='${dir}/eval-${index}'`];
    t.hasStrict((await evaluateRecipe(file, overrides, load)).summary.eval.before, mixed, start.split('=')[0]);
  }
});

t.test('with no test task left, the run is refused before its first stage trains', async (t) => {
  const dir = t.testdir();
  await t.rejects(run(twoStages(dir, chats(5, 6, 7))), { exitCode: 2, message: /^stage rl: 3 of 3 test tasks are also training tasks/ });
  t.notOk(existsSync(join(dir, 'run')));
});

t.test('the bad rows of every stage and split are in one list, before any step', async (t) => {
  const dir = t.testdir();
  const long = 'word '.repeat(200);
  const file = twoStages(dir, [...chats(20), { messages: [{ role: 'user', content: long }, { role: 'assistant', content: '1' }] }]);
  writeRows(dir, 'test.jsonl', [...questions(5), { prompt: `Is it ${long}`, answer: '1' }]);
  await t.rejects(run(file, ['policy.max_total_sequence_length=64']), { exitCode: 2, message: /2 tasks[^]*chats.jsonl:2[^]*test.jsonl:2/ });
  t.notOk(existsSync(join(dir, 'run')));
});

t.test('validation tasks choose the best checkpoint, and no stage trains on them', async (t) => {
  const dir = t.testdir();
  const keys = { grpo: { max_num_steps: 3, num_prompts_per_step: 4, num_generations_per_prompt: 2, val_period: 1 }, data: { val_size: 2 } };
  const file = twoStages(dir, chats(1, 2, 3, 4), { ...keys, run: { dir: join(dir, 'run'), keep_train_episodes: null } });
  // The test tasks do best at the end, and the validation tasks after the first step.
  let validations = 0;
  const score = ({ task }) => ({ value: 0, success: task.place?.startsWith('test') ? validations === 3 : validations === 1, terms: {} });
  const prepare = async (episodes) => void (validations += Number(episodes.length === 2));
  const reward = definePlugin({ slot: 'reward', name: 'planted', schema: {}, create: () => ({ prepare, score }) });
  const { summary, dir: runDir } = await run(file, ['stages.rl.reward=planted'], { plugins: [reward] });
  t.same(
    summary.eval.periodic.map(({ step, split, success_rate }) => [step, split, success_rate]),
    range(3).map((index) => [4 + index, 'validation', Number(index === 0)]),
  );
  t.hasStrict(summary, { best: { checkpoint: 'checkpoints/step-4', value: 1 }, eval: { after: { success_rate: 1, split: 'test' } } });

  const asked = (pattern) => {
    const names = readdirSync(join(runDir, 'episodes')).filter((name) => pattern.test(name));
    return new Set(names.flatMap((name) => readJsonLines(runDir, 'episodes', name).map(({ turns }) => turns[0].instruction)));
  };
  const [trained, validated] = [asked(/^step-\d\.jsonl$/), asked(/^eval-rl-step-\d\.jsonl$/)];
  t.same([trained.size, validated.size, new Set([...trained, ...validated]).size], [2, 2, 4]);
});
