import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { filesUnder } from '#core/base/disk.js';
import { openRecipe } from '#core/recipe/load.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { mergeRun } from '#core/run/merge.js';
import { branchRun, resumeRun } from '#core/run/resume.js';
import { planSweep } from '#core/run/sweep/plan.js';
import { runSweep } from '#core/run/sweep/run.js';
import { builtins } from '#plugins/index.js';
import { load, questions, writeQuestionRecipe, writeRows } from '../../../support/question-recipe.js';

const root = t.testdir();
cpSync(new URL('../../../../models/tiny-llama', import.meta.url), join(root, 'model'), { recursive: true });
const file = writeQuestionRecipe(root, { policy: { model_name: join(root, 'model') }, lora: 'standard', optimizer: { lr: 1e-12 } });
await run(file, [`run.dir='${root}/first'`]);

let copies = 0;
function finishedRun() {
  const dir = join(root, `copy-${copies++}`);
  cpSync(join(root, 'first'), dir, { recursive: true });
  return dir;
}

/** Does `work` while one of the project's files has other contents. */
async function whileChanged(name, change, work) {
  const old = readFileSync(join(root, name), 'utf8');
  writeFileSync(join(root, name), change(old));
  await work().finally(() => writeFileSync(join(root, name), old));
}

t.test('after a resumption with another reward, even in a file that it imports, the start is measured again', async (t) => {
  await whileChanged('odd.mjs', () => 'export const odd = () => 1;', async () => {
    const { summary } = await resumeRun(finishedRun(), ['grpo.max_num_steps=2'], load);
    t.hasStrict(summary.eval, { before: { success_rate: 1 }, after: { success_rate: 1 }, gain: { success_rate: 0, pairs: 3 } });
  });
});

t.test('with other test tasks or sampling settings, both ends are', async (t) => {
  const dir = finishedRun();
  const { summary } = await resumeRun(dir, [`env.test_file='${writeRows(root, 'new.jsonl', questions(8, 9))}'`], load);
  t.hasStrict(summary.eval, { before: { episodes: 2 }, after: { episodes: 2 }, gain: { pairs: 2 } });
  const { before, after } = (await resumeRun(dir, ['policy.generation.max_new_tokens=3'], load)).summary.eval;
  t.ok(before.protocol === after.protocol && after.protocol !== summary.eval.after.protocol);
});

t.test('a resumption that is refused changes no byte', async (t) => {
  const dir = finishedRun();
  const contents = () => filesUnder(dir).map((name) => [name, readFileSync(join(dir, name), 'latin1')]);
  const before = contents();
  const resume = (override) => resumeRun(dir, ['grpo.max_num_steps=2', override], load);
  writeFileSync(join(root, 'broken.mjs'), 'export default (');
  await t.rejects(resume(`env.train_file='${writeRows(root, 'bad.jsonl', [{ prompt: 'No answer?' }])}'`), { exitCode: 2 });
  await t.rejects(resume(`env.train_file='${root}/test.jsonl'`), { message: /no held-out task remains/ });
  await t.rejects(resume(`reward.file='${root}/broken.mjs'`), { exitCode: 2 });
  await whileChanged('model/config.json', (text) => text.replace(/("rms_norm_eps": *)[^,\n]+/, '$10.5'), async () => {
    const refusal = { exitCode: 2, message: /the files of the model .* have changed since the run was trained/ };
    await t.rejects(resume('seed=2'), refusal);
    await t.rejects(evaluateRecipe(dir, [], load), refusal);
    const early = finishedRun();
    const { stages: [stage], ...summary } = JSON.parse(readFileSync(join(early, 'summary.json')));
    rmSync(join(early, 'checkpoints'), { recursive: true });
    writeFileSync(join(early, 'summary.json'), JSON.stringify({ ...summary, status: 'running', stages: [{ ...stage, checkpoint: null }] }));
    await t.rejects(resumeRun(early, [], load), refusal, 'also with only the evaluation before training');
    await t.rejects(mergeRun(dir, load, { out: join(root, 'merged'), dtype: 'float32' }), refusal);
  });
  t.strictSame(contents(), before);
  const branch = ['grpo.max_num_steps=2', `env.train_file='${root}/test.jsonl'`, `run.dir='${root}/branch'`];
  await t.rejects(branchRun(dir, branch, load), { message: /no held-out task remains/ });
  t.notOk(existsSync(join(root, 'branch')), 'and a branch leaves no folder');
});

t.test("a sweep runs a point again once its data or its reward's code has changed, and keeps the old one", async (t) => {
  const overrides = ['seed=1', `run.dir='${root}/sweep'`];
  const sweep = async () => (await runSweep(await planSweep(await openRecipe(file, { plugins: builtins }), overrides))).points[0];
  const first = await sweep();
  await whileChanged('train.jsonl', (text) => text.replace('What', 'How much'), async () => t.not((await sweep()).dir, first.dir));
  await whileChanged('odd.mjs', () => 'export const odd = () => 1;', async () => t.equal((await sweep()).figures.after, 1));
  t.same(await sweep(), first, 'and finds the first again when they are as they were');
  t.equal(readdirSync(join(root, 'sweep')).filter((name) => name.startsWith('point')).length, 3);
});

t.test("each point of a sweep is compared with its own files", async (t) => {
  const [first, second] = [finishedRun(), finishedRun()].map((dir) => join(dir, 'checkpoints/step-1'));
  writeFileSync(join(second, 'adapter_config.json'), '\n', { flag: 'a' });
  const overrides = [`lora.restore_from='${first}','${second}'`, 'reward=success', 'grpo.max_num_steps=0', `run.dir='${root}/adapters'`];
  const sweep = async () => (await runSweep(await planSweep(await openRecipe(file, { plugins: builtins }), overrides))).points;
  const points = await sweep();
  t.same([await sweep(), points[1].status], [points, 'completed']);
});
