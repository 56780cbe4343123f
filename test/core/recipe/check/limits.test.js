import { execFileSync, spawn } from 'node:child_process';
import { closeSync, constants, openSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { ConfigError } from '#core/config/problem.js';
import { readText } from '#core/config/read-text.js';
import { checkRecipe, loadToRun } from '#core/recipe/check/index.js';
import { openProject } from '#core/recipe/project.js';
import { builtins } from '#plugins/index.js';
import { readRows } from '#plugins/shared/data/rows.js';
import { refusal, writeFolder } from '../../../support/config-files.js';

const RECIPE = 'recipe: 1\npolicy: {model_name: "bundled:tiny-llama"}\nenv: gridsim\nagent: chat\n';
const cwd = writeFolder(t, { 'huge.txt': '', 'r.yaml': RECIPE });

function refused(...overrides) {
  return refusal(cwd, async () => {
    const { errors } = await checkRecipe(await loadToRun('r.yaml', overrides, { plugins: builtins, cwd }));
    if (errors.length > 0) throw new ConfigError(errors);
  });
}

t.test('a count that allocates is refused with its limit', async (t) => {
  const cases = [
    [[], { 'grpo.num_prompts_per_step': 1e5, 'grpo.num_generations_per_prompt': 1e4, 'grpo.val_num_generations_per_prompt': 1e4 }],
    [['lora=standard', 'env=pocket'], { 'grpo.num_passes': 1000, 'lora.rank': 4096, 'backend.threads': 1024, 'env.test_size': 1e6 }],
    [['env=almanac', 'executor=bullmq'], { 'env.train_size': 1e6, 'executor.gradient_shards': 1024, 'grpo.env_attempts': 1000 }],
    [['env=miniwob', 'sampler=openai'], { 'env.train_listings': 1e5, 'env.test_listings': 1e5, 'sampler.concurrency': 1e4 }],
    [[], { 'policy.image_processor_kwargs.min_pixels': 8192 ** 2, 'policy.image_processor_kwargs.size.longest_edge': 8192 }],
  ];
  for (const [plugins, limits] of cases) {
    const message = await refused(...plugins, ...Object.keys(limits).map((key) => `++${key}=1000000000`));
    for (const [key, most] of Object.entries(limits)) t.match(message, `${key} must be at most ${most}, not 1000000000`);
  }
  const step = (prompts) => refused('grpo.num_generations_per_prompt=1000', `grpo.num_prompts_per_step=${prompts}`);
  t.equal(await step(100), 'no error');
  t.match(await step(101), 'is 101000 episodes in a step, above the limit of 100000');
  const evaluation = run(join(cwd, 'r.yaml'), ['grpo.val_num_generations_per_prompt=10000', `run.dir='${join(cwd, 'run')}'`]);
  await t.rejects(evaluation, { exitCode: 2, message: 'would play 2000000 episodes, above the limit of 1000000' });
});

t.test('a file that a config reads is bounded, whatever it is', { skip: process.platform === 'win32' && 'needs pipes' }, async (t) => {
  t.match(await refused('agent.system_prompt=${recipe.text:/dev/zero}'), '/dev/zero: it is a device, not a file of at most 4 MiB');
  truncateSync(join(cwd, 'huge.txt'), 2 ** 33);
  t.throws(() => readText(join(cwd, 'huge.txt')), /larger than the limit of 4 MiB/);

  const pipe = join(cwd, 'pipe');
  execFileSync('mkfifo', [pipe]);
  t.throws(() => readText(pipe), /it is a pipe that nothing writes to/);
  const readFrom = (command) => {
    const ends = [constants.O_RDONLY | constants.O_NONBLOCK, constants.O_WRONLY].map((flags) => openSync(pipe, flags));
    spawn('sh', ['-c', command], { stdio: ['ignore', ends[1], 'ignore'] });
    closeSync(ends[1]);
    try {
      return readText(pipe);
    } finally {
      closeSync(ends[0]);
    }
  };
  t.equal(readFrom('echo one; echo two'), 'one\ntwo\n');
  t.throws(() => readFrom('yes'), /larger than the limit of 4 MiB/);
});

t.test('data may come through a named pipe, but not from a device', { skip: process.platform === 'win32' && 'needs pipes' }, async (t) => {
  const dir = writeFolder(t, { 'huge.csv': '' });
  const rowsOf = async (name) => {
    const rows = [];
    for await (const { value } of readRows(join(dir, name))) rows.push(value);
    return rows;
  };
  for (const name of ['zero.csv', 'zero.jsonl', 'recipe.config.yaml', 'zero']) symlinkSync('/dev/zero', join(dir, name));
  for (const name of ['zero.csv', 'zero.jsonl']) await t.rejects(rowsOf(name), { exitCode: 2, message: /it is a device/ });
  await t.rejects(openProject(dir, builtins), /recipe.config.yaml cannot hold project settings: it is not a file of at most 4 MiB/);
  await t.rejects(loadToRun(join(dir, 'zero'), [], { plugins: builtins, cwd }), /is a pipe or a device/);
  truncateSync(join(dir, 'huge.csv'), 2 ** 33);
  await t.rejects(rowsOf('huge.csv'), /larger than the limit of 512 MB/);

  execFileSync('mkfifo', [join(dir, 'piped.csv')]);
  const rows = rowsOf('piped.csv');
  spawn('sh', ['-c', 'sleep 0.1; printf "a\\nb\\n" > piped.csv'], { cwd: dir });
  t.strictSame(await rows, [{ a: 'b' }]);
});
