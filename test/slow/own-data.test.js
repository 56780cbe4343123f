// The commands and files of docs/guides/data.md, as a user would run them.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { encodePng, imageFromRgb } from '#core/model/images/image.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { temporaryFolder } from '../support/golden.js';
import { blocksOf } from '../support/manual.js';

t.setTimeout(1_800_000);

function inFolder(cwd) {
  return (...args) =>
    execFileSync(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), ...args], { cwd, encoding: 'utf8', stdio: 'pipe' });
}

t.test("the page's first recipe trains a published model, with a prompt from a file", async (t) => {
  t.setTimeout(1_500_000);
  const cwd = temporaryFolder(t);
  const recipe = inFolder(cwd);
  const sums = [[12, 7], [31, 14], [8, 26], [45, 9], [23, 18], [60, 17]];
  const rows = sums.map(([a, b]) => JSON.stringify({ question: `What is ${a} + ${b}?`, answer: `Add them.\n#### ${a + b}` }));
  writeFileSync(join(cwd, 'gsm8k.jsonl'), rows.join('\n'));
  writeFileSync(join(cwd, 'gsm8k.yaml'), blocksOf('docs/guides/data.md')[0].text);
  writeFileSync(join(cwd, 'system.txt'), 'Work out the sum. End your reply with the result, in digits.');
  const small = ['grpo={max_num_steps:1,num_prompts_per_step:2,num_generations_per_prompt:8}', 'policy.generation.max_new_tokens=48'];
  const prompt = 'agent.system_prompt=${recipe.text:system.txt}';
  recipe('run', 'gsm8k.yaml', ...small, prompt, 'env.test_fraction=0.3', 'lora=standard', 'run.dir=run');
  t.equal(readJson(cwd, 'run/summary.json').status, 'completed');
  t.ok(readJsonLines(cwd, 'run/metrics.jsonl').some((step) => step.grad_norm > 0));
  t.match(readJsonLines(cwd, 'run/episodes/step-1.jsonl')[0].turns[0].prompt, /Work out the sum.*What is/s);
  rmSync(join(cwd, 'system.txt'));
  t.match(recipe('compose', 'run'), /Work out the sum/, 'the lock file holds the prompt');
});

t.test("a run's successes are taught with the prompts that they were played with", async (t) => {
  t.setTimeout(600_000);
  const cwd = temporaryFolder(t);
  const run = ['run', 'mobilegym-sim2real', 'scale=smoke', 'grpo={val_at_start:false,val_at_end:false}', 'run.keep_train_episodes=null'];
  inFolder(cwd)(...run, 'run.dir=runs/first');
  inFolder(cwd)(...run, 'objective=sft', 'reward=success', 'env={plugin:demonstrations,from:runs/first}', 'run.dir=runs/second');
  const episodes = (name) => [1, 2].flatMap((step) => readJsonLines(cwd, 'runs', name, `episodes/step-${step}.jsonl`));
  const seen = (name, { turns }) => {
    const picture = (path) => readFileSync(join(cwd, 'runs', name, 'episodes', path), 'base64');
    return JSON.stringify(turns.map(({ screenshot, prompt, reply }) => [picture(screenshot), prompt, reply]));
  };
  const successes = new Set(episodes('first').flatMap((episode) => (episode.reward.success ? seen('first', episode) : [])));
  t.ok(episodes('second').length > 0);
  t.same(episodes('second').filter((episode) => !successes.has(seen('second', episode))), []);
});

t.test('chats with images teach a vision model, and a data set with a reward function then trains and tests it', async (t) => {
  t.setTimeout(600_000);
  const cwd = temporaryFolder(t);
  const shades = { dark: 0, light: 255 };
  const chats = Object.keys(shades).map((name) => ({
    images: [`${name}.png`],
    messages: [{ role: 'user', content: 'Shade?' }, { role: 'assistant', content: name[0] }],
  }));
  const recipe = {
    recipe: 1,
    policy: { model_name: 'bundled:pocket-base', generation: { max_new_tokens: 4, temperature: 2, val_temperature: 0 } },
    agent: 'chat',
    grpo: { max_num_steps: 1, num_prompts_per_step: 2 },
    optimizer: { plugin: 'adamw', lr: 1e-5 },
    env: { plugin: 'dataset', train_file: 'rows.csv', test_file: 'rows.csv', image_field: 'picture' },
    data: { test_on_train: true },
    reward: { plugin: 'function', file: 'reward.mjs' },
    stages: {
      warm_start: {
        env: { plugin: 'demonstrations', from: 'chats.jsonl' },
        objective: 'sft',
        reward: 'success',
        optimizer: { lr: 1e-3 },
        grpo: { max_num_steps: 40, val_at_start: false, val_at_end: false },
      },
      grpo: {},
    },
  };
  const files = {
    'own.yaml': JSON.stringify(recipe),
    'chats.jsonl': chats.map((chat) => JSON.stringify(chat)).join('\n'),
    'rows.csv': 'prompt,picture,answer\nShade?,dark.png,d\nShade?,light.png,l\n',
    'reward.mjs': 'export default ({ reply, row }) => reply === row.answer;',
  };
  for (const [name, value] of Object.entries(shades)) {
    files[`${name}.png`] = await encodePng(imageFromRgb(64, 64, new Uint8Array(64 * 64 * 3).fill(value)));
  }
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  inFolder(cwd)('run', 'own.yaml', 'guard=[]', 'backend.threads=1', 'run.dir=run');
  t.hasStrict(readJson(cwd, 'run/summary.json').eval.before, { success_rate: 1, episodes: 2 }, 'the two prompts differ only in the image');
});
