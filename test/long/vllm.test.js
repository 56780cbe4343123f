// Training through a real vLLM on the CPU, which is started with the command that `recipe doctor` prints.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import t from 'tap';
import { readJsonLines } from '../support/counter-recipe.js';
import { copyCheckpoint, openPolicy, temporaryFolder } from '../support/golden.js';
import { startRecipe } from '../support/killed-run.js';
import { freePort, startServer } from '../support/local-server.js';
import { fileFor, picture } from '../support/picture.js';
import { writeQuestionRecipe, writeRows } from '../support/question-recipe.js';

const { RECIPE_VLLM: program } = process.env;
const skip = !program && 'set RECIPE_VLLM to the vllm program of a CPU build';
const timeout = 1_800_000;
const TEXT_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
/** A batch has room for all of its prompts: on the CPU, vLLM fails on a request with a seed whose prompt it splits. */
const CPU_OPTIONS = '--enforce-eager --dtype bfloat16 --max-num-seqs 16 --max-num-batched-tokens 4096';
const CPU_VARIABLES = {
  VLLM_NO_USAGE_STATS: '1',
  VLLM_HOST_IP: '127.0.0.1',
  GLOO_SOCKET_IFNAME: 'lo',
  VLLM_CPU_KVCACHE_SPACE: '1',
  VLLM_CPU_OMP_THREADS_BIND: 'nobind',
};

t.setTimeout(2 * timeout);

const recipe = (...args) => startRecipe(args).ended;

/** Two steps at temperature 0.7 and top_p=0.95, with whole samples weighted, since that multiplies any bias of a token's weight. */
async function prepare(t, { policy, ...keys }) {
  const [dir, url] = [temporaryFolder(t), `http://127.0.0.1:${await freePort()}`];
  const file = writeQuestionRecipe(dir, {
    grpo: { max_num_steps: 2, num_generations_per_prompt: 4, val_at_start: false, val_at_end: false },
    policy: { max_total_sequence_length: 256, generation: { max_new_tokens: 32, temperature: 0.7, top_p: 0.95 }, ...policy },
    lora: { plugin: 'standard', rank: 4 },
    sampler: { plugin: 'openai', url, importance_sampling: 'sequence' },
    guard: { logprob_gap: {} },
    ...keys,
  });
  const command = /^a server for this recipe starts with\n {2}(.*)$/m.exec((await recipe('doctor', file)).stdout)[1];
  t.comment(command);
  let runs = 0;
  return {
    command,
    async serve(line = command) {
      const answers = () => fetch(`${url}/health`).then(({ ok }) => ok, () => false);
      const script = `${line.replace('vllm serve', '"$RECIPE_VLLM" serve')} ${CPU_OPTIONS}`;
      const { stop } = await startServer(['sh', '-c', script], answers, { env: { ...process.env, ...CPU_VARIABLES } });
      t.teardown(stop);
      return stop;
    },
    async train(...overrides) {
      const out = join(dir, `run-${runs++}`);
      const result = await recipe('run', file, `run.dir='${out}'`, ...overrides);
      return { ...result, steps: result.code === 0 ? readJsonLines(out, 'metrics.jsonl') : [] };
    },
  };
}

/** The server's seeds are fixed, so a run without weights has the same first replies, and its gradient is the local sampler's of them. */
async function trainsTwoSteps(t, { train }, limit) {
  const { steps, stderr } = await train();
  if (!t.equal(steps.length, 2, 'two steps', { stderr })) return;
  const { steps: [plain] } = await train('sampler.importance_sampling=none', 'grpo.max_num_steps=1');
  const [gaps, norms] = [steps.map((step) => step.logprob_gap), steps.map((step) => step.grad_norm)];
  t.comment(`logprob_gap ${gaps.join(', ')}; grad_norm ${norms.join(', ')}, and ${plain.grad_norm} without weights`);
  t.ok(gaps.every((gap) => gap !== null && gap < limit), `logprob_gap is under ${limit}`);
  t.ok(norms[1] > 0 && Math.abs(Math.log(norms[0] / plain.grad_norm)) < Math.log(1.5), 'the weights leave the gradient its size');
}

/** The golden Qwen2.5-VL with random weights, and heads that are wide enough for vLLM's attention. */
async function narrowVisionModel(t) {
  const template = copyCheckpoint(t, 'qwen2.5-vl', (config) => {
    Object.assign(config, { hidden_size: 64, intermediate_size: 128, initializer_range: 0.15 });
    Object.assign(config.vision_config, { hidden_size: 64, intermediate_size: 128, out_hidden_size: 64 });
    config.rope_scaling.mrope_section = [4, 6, 6];
  });
  const dir = temporaryFolder(t);
  await (await openPolicy(template, { fromScratch: true })).save(dir, { dtype: 'bfloat16' });
  return dir;
}

t.test('text', { skip, timeout }, async (t) => {
  const setup = await prepare(t, { policy: { model_name: TEXT_MODEL }, optimizer: { plugin: 'adamw', lr: 1e-3 } });
  await setup.serve();
  await trainsTwoSteps(t, setup, 0.08);
});

t.test('images, with an adapter that includes the tower', { skip, timeout }, async (t) => {
  const dir = temporaryFolder(t);
  const rows = [];
  for (const at of range(6)) {
    writeFileSync(join(dir, `${at}.png`), await fileFor(picture(40 + 8 * at, 72), 'png'));
    rows.push({ prompt: 'what is in these?', answer: 'stripes', images: [`${at}.png`, '0.png'] });
  }
  const files = { train_file: writeRows(dir, 'train.jsonl', rows.slice(0, 4)), test_file: writeRows(dir, 'test.jsonl', rows.slice(4)) };
  const setup = await prepare(t, {
    policy: { model_name: await narrowVisionModel(t), image_processor_kwargs: { max_pixels: 4608 } },
    env: { ...files, image_field: 'images' },
    optimizer: { plugin: 'adamw', lr: 1e-2 },
  });
  const stop = await setup.serve();
  await trainsTwoSteps(t, setup, 0.04);
  await stop();

  await setup.serve(setup.command.replace(' --enable-tower-connector-lora', '').replace(' --logprobs-mode processed_logprobs', ''));
  t.match(await setup.train(), { code: 2, stderr: /--logprobs-mode processed_logprobs/ }, 'raw log-probabilities are refused');
  const unit = 'policy.generation.temperature=1';
  t.match(await setup.train(unit), { code: 2, stderr: /skips the adapter's layers .*visual.*\n.*--enable-tower-connector-lora/ });
  const { steps } = await setup.train(unit, "lora.exclude_modules=['*visual*']");
  t.same(steps.map((step) => step.logprob_gap < 0.04), [true, true], 'but serve at temperature 1, for the language model alone');
});
