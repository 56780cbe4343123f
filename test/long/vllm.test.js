// Training and evaluating through a real vLLM on the CPU, which is started with the command that `recipe doctor` prints.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import merge from 'lodash/merge.js';
import range from 'lodash/range.js';
import t from 'tap';
import { stringify } from 'yaml';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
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

t.setTimeout(4 * timeout);

const recipe = (...args) => startRecipe(args).ended;

/** `write(dir, url)` gives a recipe's file. */
async function prepare(t, write) {
  const [dir, url] = [temporaryFolder(t), `http://127.0.0.1:${await freePort()}`];
  const file = write(dir, url);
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
    async run(...overrides) {
      const out = join(dir, `run-${runs++}`);
      const result = await recipe('run', file, `run.dir='${out}'`, ...overrides);
      return { ...result, out, steps: () => readJsonLines(out, 'metrics.jsonl') };
    },
  };
}

/** Two steps at temperature 0.7 and top_p=0.95. Whole samples are weighted, since that multiplies any bias of a token's weight. */
function training(keys) {
  const usual = {
    grpo: { max_num_steps: 2, num_generations_per_prompt: 4, val_at_start: false, val_at_end: false },
    policy: { max_total_sequence_length: 256, generation: { max_new_tokens: 32, temperature: 0.7, top_p: 0.95 } },
    lora: { plugin: 'standard', rank: 4 },
    optimizer: { plugin: 'adamw', lr: 1e-2 },
    sampler: { plugin: 'openai', importance_sampling: 'sequence' },
    guard: ['logprob_gap'],
  };
  return (dir, url) => writeQuestionRecipe(dir, merge(usual, keys, { sampler: { url } }));
}

/** The seeds are fixed, so a run without importance weights has the same first replies, and the local sampler's gradient for them. */
async function trainsTwoSteps(t, { run }, limit) {
  const { code, stderr, steps } = await run();
  if (!t.equal(code, 0, 'the run ends well', { stderr })) return;
  const [plain] = (await run('sampler.importance_sampling=none', 'grpo.max_num_steps=1')).steps();
  const [gaps, norms] = [steps().map((step) => step.logprob_gap), steps().map((step) => step.grad_norm)];
  t.comment(`logprob_gap ${gaps.join(', ')}; grad_norm ${norms.join(', ')}, and ${plain.grad_norm} without weights`);
  t.same(gaps.map((gap) => gap !== null && gap < limit), [true, true], `logprob_gap is under ${limit} in both steps`);
  t.ok(norms[1] > 0 && Math.abs(Math.log(norms[0] / plain.grad_norm)) < Math.log(1.25), 'the weights leave the gradient its size');
}

/** A golden Qwen-VL as a checkpoint with random weights, whose heads are wide enough for vLLM's attention. */
async function narrowModel(t, name) {
  const template = copyCheckpoint(t, name, (config) => {
    const text = config.text_config ?? config;
    config.initializer_range = 0.15;
    Object.assign(text, { hidden_size: 64, intermediate_size: 128, head_dim: 32 });
    Object.assign(config.vision_config, { hidden_size: 64, intermediate_size: 128, out_hidden_size: 64 });
    text.rope_scaling.mrope_section = [6, 5, 5];
  });
  const dir = temporaryFolder(t);
  await (await openPolicy(template, { fromScratch: true })).save(dir, { dtype: 'bfloat16' });
  return dir;
}

/** Questions about two images each. */
async function imageEnv(t) {
  const dir = temporaryFolder(t);
  for (const at of range(6)) writeFileSync(join(dir, `${at}.png`), await fileFor(picture(40 + 8 * at, 72), 'png'));
  const rows = range(6).map((at) => ({ prompt: 'what is in these?', answer: 'stripes', images: [`${at}.png`, '0.png'] }));
  const [train_file, test_file] = [writeRows(dir, 'train.jsonl', rows.slice(0, 4)), writeRows(dir, 'test.jsonl', rows.slice(4))];
  return { train_file, test_file, image_field: 'images' };
}

t.test('text', { skip, timeout }, async (t) => {
  const setup = await prepare(t, training({ policy: { model_name: TEXT_MODEL }, optimizer: { lr: 1e-3 } }));
  await setup.serve();
  await trainsTwoSteps(t, setup, 0.08);
});

t.test('Qwen2.5-VL, whose tower the default adapter includes', { skip, timeout }, async (t) => {
  const policy = { model_name: await narrowModel(t, 'qwen2.5-vl'), image_processor_kwargs: { max_pixels: 4608 } };
  const setup = await prepare(t, training({ policy, env: await imageEnv(t) }));
  const stop = await setup.serve();
  await trainsTwoSteps(t, setup, 0.04);
  await stop();

  await setup.serve(setup.command.replace(' --enable-tower-connector-lora', '').replace(' --logprobs-mode processed_logprobs', ''));
  t.match(await setup.run(), { code: 2, stderr: /--logprobs-mode processed_logprobs/ }, 'raw log-probabilities are refused');
  const unit = 'policy.generation.temperature=1';
  const skips = /skips the adapter's layers .*visual.*\n.*--enable-tower-connector-lora/;
  t.match(await setup.run(unit), { code: 2, stderr: skips }, 'so is a server that skips the tower');
  const { steps } = await setup.run(unit, "lora.exclude_modules=['*visual*']");
  t.same(steps().map((step) => step.logprob_gap < 0.04), [true, true], 'it serves at temperature 1, for the language model alone');
});

t.test('Qwen3-VL with top_k too, and an adapter on its tower and mergers', { skip, timeout }, async (t) => {
  const policy = { model_name: await narrowModel(t, 'qwen3-vl'), generation: { top_k: 10 } };
  const lora = { target_modules: ['q_proj', 'down_proj', 'qkv', 'linear_fc1'] };
  const setup = await prepare(t, training({ policy, lora, env: await imageEnv(t) }));
  await setup.serve();
  await trainsTwoSteps(t, setup, 0.04);
});

t.test('a served model with tools', { skip, timeout }, async (t) => {
  const setup = await prepare(t, (dir, url) => {
    const keys = {
      grpo: { max_num_steps: 0, val_at_start: true, val_at_end: false },
      policy: { model_name: TEXT_MODEL, generation: { max_new_tokens: 4 } },
      env: { plugin: 'almanac', test_size: 2 },
      sampler: { plugin: 'openai', url, model: TEXT_MODEL },
    };
    writeFileSync(join(dir, 'served.yaml'), stringify({ recipe: 1, agent: 'chat', ...keys }));
    return join(dir, 'served.yaml');
  });
  await setup.serve();
  const { code, stderr, out } = await setup.run();
  t.equal(code, 0, 'the evaluation ends well', { stderr });
  t.match(readJson(out, 'summary.json').eval.before, { episodes: 2, masked: 0 });
});
