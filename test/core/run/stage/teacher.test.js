// A teacher from the recipe to the summary. test/plugins/objective/distill.test.js has the gradient.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { checkRecipe } from '#core/recipe/check/index.js';
import { readLockFile } from '#core/recipe/lock-file.js';
import { compare, summarize } from '#core/train/figures.js';
import { planChecked } from '#core/train/memory/plan.js';
import { agree } from '../../../support/agree.js';
import { writeFolder } from '../../../support/config-files.js';
import { readJsonLines, transcript } from '../../../support/counter-recipe.js';
import { copyCheckpoint, goldenPath } from '../../../support/golden.js';
import { load, writeQuestionRecipe } from '../../../support/question-recipe.js';

const root = writeFolder(t, {});
const file = writeQuestionRecipe(root, {
  grpo: { max_num_steps: 8, num_prompts_per_step: 4, num_generations_per_prompt: 8, val_num_generations_per_prompt: 32 },
  policy: { model_name: goldenPath('qwen3'), max_total_sequence_length: 64, generation: { max_new_tokens: 2 } },
  objective: { plugin: 'distill', teacher: goldenPath('llama3') },
  optimizer: { plugin: 'adamw', lr: 1e-2 },
});
const teacher = (name) => `objective.teacher='${name}'`;
const errorsOf = async (...overrides) => (await checkRecipe(await load(file, overrides))).errors.map(({ message }) => message);

t.test('a model of another architecture teaches, on prompts alone and through replies that are cut', async (t) => {
  const [progress, dir] = [transcript(), join(root, 'taught')];
  const { summary } = await run(file, ['reward=none', 'guard=[truncation,no_signal]', `run.dir='${dir}'`], { progress });
  const { before, after, gain } = summary.eval;
  t.ok(gain.teacher_kl_interval[1] < 0, `the KL falls clearly, from ${before.teacher_kl} to ${after.teacher_kl}`);
  t.strictSame(summary.warnings, []);
  t.match(progress.text, /the teacher, .*llama3, takes \d[^]*before training {2}KL to the teacher \d/);
  t.match(readLockFile(join(dir, 'recipe.lock.yaml')).lock.stages.train.teacher, { sha256: /^\w{64}$/ });
  t.equal(readJsonLines(dir, 'episodes/step-1.jsonl')[0].advantage, undefined, 'no advantage is estimated');
  t.match(readFileSync(join(dir, 'report.html'), 'utf8'), /KL to the teacher before[^]*KL to the teacher, per token/);
});

t.test('an earlier stage teaches with the weights that it ended with', async (t) => {
  const stages = ['+stages.first.objective=grpo', '+stages.second.objective={plugin:distill,teacher:first,reward_coef:1}'];
  const short = ['grpo.max_num_steps=1', 'grpo.val_at_start=false', 'stages.first.grpo.val_at_end=false'];
  const narrow = 'policy.generation.val_top_p=0.5';
  const { dir, summary } = await run(file, [...stages, ...short, narrow, 'lora=standard', `run.dir='${join(root, 'stages')}'`]);
  const [first, second] = readJsonLines(dir, 'metrics.jsonl');
  t.ok(first.grad_norm > 0 && Math.abs(second.teacher_kl) < 1e-6, 'the stage that continues it starts at no distance');
  t.ok(second.grad_norm > 0.01, 'and learns from the reward');
  t.equal(summary.eval.after.teacher_kl, undefined);
  t.match(summary.warnings.join('\n'), /evaluations give no KL to the teacher/);
});

t.test('a teacher that cannot score the policy is refused before anything is written', async (t) => {
  const dir = join(root, 'refused');
  const message = /the teacher bundled:tiny-llama has another tokenizer than .*qwen3: token \d+ is ".*" to the policy, and ".*" to the/;
  await t.rejects(run(file, [teacher('bundled:tiny-llama'), `run.dir='${dir}'`]), { exitCode: 2, message });
  t.notOk(existsSync(dir));
  const brief = copyCheckpoint(t, 'qwen2', (config) => (config.max_position_embeddings = 32));
  t.match(await errorsOf(teacher(brief)), [/has a context of 32 tokens, but a prompt and its reply may have 64/]);
  t.match(await errorsOf(teacher('./nowhere')), [/^objective.teacher: The model .*nowhere was not found/]);
  t.match(await errorsOf(teacher('expert')), [/^objective.teacher names expert, which is not a stage/]);
  t.match(await errorsOf('reward=none', 'objective.reward_coef=1'), [/reward none gives every episode 0/]);
  t.strictSame(await errorsOf('grpo.num_generations_per_prompt=1'), [], 'it needs no groups');
  t.match(await errorsOf('grpo.num_generations_per_prompt=1', 'objective.reward_coef=1'), [/in a group of one/]);

  const screens = await load('mobilegym-sim2real', [`policy.model_name='${goldenPath('qwen3-vl')}'`, 'objective=distill', teacher(brief)]);
  t.match((await checkRecipe(screens)).errors.map((error) => error.message).join('\n'), /cannot read images/);
});

t.test('the memory plan counts the teacher', async (t) => {
  const planOf = async (...overrides) => planChecked((await checkRecipe(await load(file, overrides))).stages[0]);
  // 3 × 32 × 10⁶ weights of 4 bytes in each layer's MLP.
  const large = copyCheckpoint(t, 'qwen2', (config) => Object.assign(config, { hidden_size: 32, intermediate_size: 1e6 }));
  const [alone, taught] = [await planOf('objective=grpo'), await planOf(teacher(large))];
  t.ok(taught.bytes.host - alone.bytes.host > 2 * 384e6);
  t.equal((await planOf('objective=grpo', 'backend.memory_gb=1')).fits, true);
  t.match(await planOf(teacher(large), 'backend.memory_gb=1'), { fits: false, text: /the teacher, .*set objective.teacher or/s });
});

t.test("an evaluation's KL is a mean over tokens, with a ratio estimator's interval", async (t) => {
  const outcomes = (sums) => sums.map((sum, at) => ({ task: `t${at}`, tags: {}, teacher: { log_ratio: sum, tokens: [1, 2, 5][at] } }));
  const { teacher_kl: kl, teacher_kl_interval: interval } = summarize(outcomes([2, 1, 1]));
  // R = 4/8, the residuals are 1.5, 0 and −1.5, and so the standard error is 1.5 / √3 / (8/3). Student's t for 2 degrees is 4.3027.
  const half = (4.302653 * 1.5 * 3) / (Math.sqrt(3) * 8);
  agree(t, [kl, ...interval], [0.5, 0.5 - half, 0.5 + half], 'the estimate');
  const change = compare(outcomes([2, 1, 1]), outcomes([1.75, 0.5, -0.25]));
  agree(t, [change.teacher_kl, ...change.teacher_kl_interval], [-0.25, -0.25, -0.25], 'the same fall in every token is certain');
});
