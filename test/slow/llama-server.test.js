// sampler=openai against llama.cpp's server, with SmolLM2. The expected replies are transformers', from test/oracle/greedy.py.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { DIALECTS } from '#plugins/sampler/openai/dialects.js';
import { servedPolicy } from '#plugins/sampler/openai/served-policy.js';
import { Server } from '#plugins/sampler/openai/server.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { writeGguf } from '../support/gguf.js';
import { goldenPath, greedy, readJson, temporaryFolder } from '../support/golden.js';
import { localServer } from '../support/local-server.js';
import { summaryOf } from '../support/pocket-runs.js';

const program = process.env.RECIPE_LLAMA_SERVER || 'llama-server';
const isAbsent = process.platform === 'win32' || spawnSync(program, ['--version']).error;
const skip = isAbsent && "needs POSIX, and llama.cpp's llama-server on PATH or in RECIPE_LLAMA_SERVER";
const { model, maxNewTokens, cases } = readJson(goldenPath('smollm2-greedy.json'));

t.setTimeout(1_200_000);

t.test('llama.cpp', { skip }, async (t) => {
  t.setTimeout(1_200_000);
  const root = temporaryFolder(t);
  const files = await openModel(model);
  await writeGguf(files, join(root, 'model.gguf'));
  const args = ['-m', join(root, 'model.gguf'), '--alias', 'smol', '-c', '2048', '-np', '2', '-t', '1', '-ctk', 'f32', '-ctv', 'f32'];
  const url = await localServer(t, program, args, '/health');

  const server = new Server({ url, timeout: 600, attempts: 1, concurrency: 2, api_key_env: null });
  const [{ messages, prompt, tokens, text, logprobs }] = cases;
  const request = { prompt: { tokens: prompt, images: [] }, random: new Random(0), model: 'smol' };
  const endTokens = [...(await loadChatFormat(files, { chatTemplateKwargs: {} })).endTokens];
  const drawn = await DIALECTS.get('llamacpp')(server, { ...request, endTokens, settings: greedy(maxNewTokens) });
  t.strictSame(drawn.tokens, tokens, 'token ids in, token ids out');
  const gap = Math.max(...logprobs.map((logprob, at) => Math.abs(logprob - drawn.logprobs[at])));
  t.ok(gap < 0.01, `log-probabilities within ${gap.toExponential(1)}`);
  const served = servedPolicy(server, 'smol', {});
  const [reply] = await served.generate([{ ...request, prompt: await served.chat.prompt(messages) }], greedy(maxNewTokens));
  t.equal(reply.text, text, 'through the chat API');

  const SMOKE = ['miniwob-grpo', 'scale=smoke', '~stages.warm_start', '~stages.grpo.from', 'env.test_listings=3', 'backend.threads=1'];
  const SERVER = ['sampler=openai', `sampler.url=${url}/v1`];
  const replies = async (name, ...overrides) => {
    await summaryOf(join(root, name), 'eval', ...SMOKE, ...overrides);
    const file = readdirSync(join(root, name, 'episodes')).find((entry) => /^eval-[^.]*\.jsonl$/.test(entry));
    return readJsonLines(root, name, 'episodes', file).map(({ turns, ending }) => [ending, ...turns.map((turn) => turn.reply)]);
  };
  const local = await replies('local', `policy.model_name=${model}`);
  t.equal(local.length, 3);
  t.strictSame(await replies('ids', ...SERVER, `policy.model_name=${model}`), local, 'recipe eval, with token ids');
  t.strictSame(await replies('chat', ...SERVER, 'sampler.model=smol', 'policy.model_name=not/opened'), local, 'and of the served model');
  await t.rejects(replies('other', ...SERVER), { code: 2, stderr: /the server's model "smol" is not the policy's/ });
  await t.rejects(summaryOf(join(root, 'train'), 'run', ...SMOKE, ...SERVER), { code: 2, stderr: /llama.cpp loads adapters only when/ });
});
