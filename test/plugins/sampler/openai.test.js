import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import omit from 'lodash/omit.js';
import pick from 'lodash/pick.js';
import { run } from 'recipe-rl';
import sharp from 'sharp';
import t from 'tap';
import { Random } from '#core/base/random.js';
import { decodeImage, imageFromRgb } from '#core/model/images/image.js';
import { logKeptMass } from '#core/model/policy/token-sampler.js';
import { loadRecipe } from '#core/recipe/load.js';
import { readLockFile } from '#core/recipe/lock-file.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { builtins } from '#plugins/index.js';
import { dataUrl } from '#plugins/sampler/openai/images.js';
import plugin from '#plugins/sampler/openai/index.js';
import { agree } from '../../support/agree.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../support/counter-recipe.js';
import { evaluate } from '../../support/evaluate.js';
import { goldenPath, greedy, logSoftmax, openPolicy, readJson, temporaryFolder } from '../../support/golden.js';
import { jsonServer } from '../../support/json-server.js';
import { mockVllm } from '../../support/mock-vllm.js';
import { fileFor, picture } from '../../support/picture.js';

t.setTimeout(300_000);
const TINY = 'bundled:tiny-llama';
const DEFAULTS = Object.fromEntries(Object.entries(plugin.schema.properties).map(([key, option]) => [key, option.default]));
const CONTEXT = { lora: {}, modelFiles: { dir: 'published' }, config: { policy: { tokenizer: { chat_template_kwargs: {} } } } };
const samplerFor = (options) => plugin.create({ ...DEFAULTS, ...options }, CONTEXT);

async function train(t, url, ...overrides) {
  const root = temporaryFolder(t);
  const file = writeCounterRecipe(root, {
    grpo: { max_num_steps: 3, num_prompts_per_step: 1, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false },
    policy: { from_scratch: false },
    // The entropy bonus moves the weights whatever the rewards, and this rate moves them far.
    loss: { entropy_coef: 1 },
    optimizer: { lr: 0.1 },
    lora: { plugin: 'standard', rank: 2 },
    sampler: { plugin: 'openai', url, adapter_dir: join(root, 'adapters') },
  });
  const { dir } = await run(file, [`run.dir='${join(root, 'run')}'`, ...overrides], { plugins: counterPlugins() });
  return { metrics: readJsonLines(dir, 'metrics.jsonl'), left: readdirSync(join(root, 'adapters')) };
}

t.test('the server samples each step with the newest adapter, and is left as it was', async (t) => {
  const server = await mockVllm(t, TINY, { drift: -0.25 });
  // Its log-probabilities are the raw ones, which top-p leaves as they are.
  const { metrics, left } = await train(t, server.url, 'policy.generation.top_p=0.8');
  t.ok(metrics.every((step) => step.grad_norm > 0));
  agree(t, metrics.map((step) => step.logprob_gap), [0.25, 0.25, 0.25], "the gap is the server's drift, and no more");
  t.equal(new Set(server.requests.filter(({ body }) => body?.temperature === 1).map(({ body }) => body.model)).size, 3);
  t.strictSame([[...server.models.keys()], left], [['base'], []]);
});

t.test('in asynchronous training, an adapter stays on the server until the replies that use it have come', async (t) => {
  const server = await mockVllm(t, TINY, { pause: 150 });
  const { metrics, left } = await train(t, server.url, 'grpo.async_grpo.enabled=true', 'grpo.max_num_steps=4');
  t.same(metrics.map((step) => step.episode_ages), [{ 0: 2 }, { 1: 2 }, { 1: 2 }, { 1: 2 }]);
  t.strictSame([[...server.models.keys()], left], [['base'], []]);
  await t.rejects(train(t, server.url, 'grpo.async_grpo.enabled=true', 'sampler.importance_sampling=none'), /leaves uncorrected/);
});

t.test("log-probabilities that top-k and top-p renormalise are compared as the local sampler's are", async (t) => {
  const { url } = await mockVllm(t, TINY, { processed: true });
  // The second update of a step is not on the weights that sampled.
  const settings = ['policy.generation={temperature:0.7,top_p:0.8,top_k:20,max_new_tokens:3}', 'policy.train_global_batch_size=1'];
  const { metrics } = await train(t, url, 'grpo.max_num_steps=1', 'sampler.importance_sampling=sequence', ...settings);
  t.match(metrics, [{ optimizer_updates: 2 }]);
  t.ok(metrics[0].logprob_gap < 1e-4, `the gap is ${metrics[0].logprob_gap}`);
});

t.test("top-k of 1 keeps the best token's probability: in chunks, with dropout, and behind a frozen tower", async (t) => {
  const lora = { adapter: { rank: 1, alpha: 1, targetModules: ['q_proj'], dropout: 0.5 } };
  const policy = await openPolicy(goldenPath('qwen2.5-vl'), { lora, memory: { chunks: { mlp: 8, logits: 2 } } });
  const prompt = await policy.chat.prompt([{ role: 'user', content: [{ type: 'image', image: picture(16, 16) }] }]);
  const [{ tokens, logprobs }] = await policy.generate([{ prompt, random: new Random(0) }], greedy(5));
  const [masses] = await policy.logKeptMass([{ prompt, reply: tokens }], { topK: 1, topP: 1 }, { temperature: 1, microBatchSize: 1 });
  agree(t, masses, logprobs, 'its logarithm');
});

t.test("the probability that top-k and top-p keep is that of transformers' warpers", async (t) => {
  for (const { logits, settings, probabilities } of readJson(goldenPath('warpers.json'))) {
    const data = logits.map((logit) => logit / settings.temperature);
    const { mass } = await evaluate({ x: { data, shape: [1, data.length] } }, ({ x }) => ({ mass: logKeptMass(x, settings) }));
    const best = probabilities.indexOf(Math.max(...probabilities));
    const before = Math.exp(logSoftmax(data.map((value) => value - data[best]))[best]);
    agree(t, [Math.exp(mass[0])], [before / probabilities[best]], JSON.stringify(settings));
  }
});

t.test('what would waste a run is refused before its first step', async (t) => {
  const { url } = await mockVllm(t, TINY);
  for (const [where, overrides, message] of [
    [url, ['lora=none'], /cannot train with lora=none/],
    [url, ['sampler.model=base'], /can be evaluated but not trained/],
    [url, ['policy.generation.temperature=0.7', 'sampler.importance_sampling=none'], /--logprobs-mode processed_logprobs/],
    [url, ['sampler.api_key_env=NO_SUCH_VARIABLE'], /is not set/],
    [(await mockVllm(t, TINY, { lora: false })).url, [], /status 404.*--enable-lora/s],
    [(await mockVllm(t, TINY, { skips: /k_proj/ })).url, [], /skips the adapter's layers model.layers.\*.self_attn.k_proj, so/],
    [(await mockVllm(t, TINY, { mostTokens: 1 })).url, [], /cut a reply at 1 token.*--generation-config vllm/s],
    [(await mockVllm(t, TINY, { drift: -3 })).url, [], /is not the policy's: their log-probabilities differ by 3.0/],
  ]) await t.test(String(message), (t) => t.rejects(train(t, where, ...overrides), { exitCode: 2, message }));
});

t.test("a server's figures are a checkpoint's only if it holds that checkpoint", async (t) => {
  const root = t.testdir();
  const grpo = { max_num_steps: 1, num_prompts_per_step: 1, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false };
  const file = writeCounterRecipe(root, { grpo, policy: { from_scratch: false, generation: { max_new_tokens: 1 } }, lora: 'none' });
  const options = { plugins: counterPlugins() };
  const { dir, summary } = await run(file, [`run.dir='${join(root, 'run')}'`], options);
  const checkpoint = join(dir, summary.stages[0].checkpoint);
  const indexed = new Set(Object.values(readJson(checkpoint, 'model.safetensors.index.json').weight_map));
  t.strictSame([...indexed], ['model.safetensors'], "vLLM finds the weights by the index, and leaves the optimizer's file alone");
  const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...options.plugins] });
  const through = async ({ url }, ...more) => {
    const result = await evaluateRecipe(dir, ['sampler=openai', `sampler.url='${url}'`, ...more], load);
    return { evaluated: readLockFile(join(result.dir, 'recipe.lock.yaml')).lock.evaluated, warnings: result.summary.warnings.join() };
  };
  await t.rejects(through(await mockVllm(t, TINY)), { exitCode: 2, message: /holds "bundled:tiny-llama", but .* trained ones/ });
  t.equal((await through(await mockVllm(t, checkpoint))).evaluated, checkpoint);
  const chatApi = await jsonServer(t, () => ({ choices: [{ message: { content: 'done' } }] }));
  t.match(await through(chatApi, 'sampler.model=theirs'), { evaluated: /^the served model theirs$/, warnings: /weights .* are not used/ });
});

t.test('truncated importance weights', async (t) => {
  const values = { oldLogprobs: [0.2, 0.3, 0.9].map(Math.log), samplerLogprobs: [0.4, 0.3, 0.3].map(Math.log) };
  const weights = async (options) => {
    const { correction } = samplerFor({ url: 'http://127.0.0.1', ...options });
    return (await evaluate(values, (tokens) => ({ weight: correction({ ...tokens, sampleSum: (x) => x.mul(0).add(x.sum()) }) }))).weight;
  };
  agree(t, await weights({}), [0.5, 1, 2], 'capped');
  agree(t, await weights({ importance_mask: true }), [0.5, 1, 0], 'masked');
  agree(t, await weights({ importance_sampling: 'sequence' }), [1.5, 1.5, 1.5], 'of the sample');
  t.equal(samplerFor({ url: 'http://127.0.0.1', importance_sampling: 'none' }).correction, undefined);
});

t.test("an image goes as one placeholder, with the trainer's pixels", async (t) => {
  const policy = await openPolicy('bundled:pocket-base');
  const promptOf = (image) => policy.chat.prompt([{ role: 'user', content: [{ type: 'image', image }, { type: 'text', text: 'back' }] }]);
  const random = new Random('picture');
  const prompt = await promptOf(imageFromRgb(150, 330, Uint8Array.from({ length: 150 * 330 * 3 }, () => random.int(256))));
  const [{ start, length, patches }] = prompt.images;
  const imageTokens = async (ids, [url]) => {
    t.strictSame(ids, prompt.tokens.toSpliced(start + 1, length - 1));
    const expanded = await promptOf(await decodeImage(Buffer.from(url.split(',')[1], 'base64')));
    t.ok(Buffer.from(expanded.images[0].patches.pixels).equals(patches.pixels));
    return expanded;
  };
  const sampler = samplerFor({ url: (await mockVllm(t, 'bundled:pocket-base', { imageTokens })).url });
  const requests = [{ prompt, random }];
  t.strictSame(await sampler.generate(policy, requests, greedy(4)), await policy.generate(requests, greedy(4)));
});

t.test("a server that skips the adapter's vision layers is refused at the first image", async (t) => {
  const name = goldenPath('qwen2.5-vl');
  const lora = { adapter: { rank: 3, alpha: 5, targetModules: [], restoreFrom: join(name, 'adapter') } };
  const policy = await openPolicy(name, { lora });
  const promptOf = (text, ...images) =>
    policy.chat.prompt([{ role: 'user', content: [...images.map((image) => ({ type: 'image', image })), { type: 'text', text }] }]);
  const [image, text] = [picture(16, 16), 'Name some things.'];
  const imageTokens = () => promptOf(text, image);
  const samplerOn = async (options) => {
    const { url } = await mockVllm(t, name, { imageTokens, ...options });
    const sampler = plugin.create({ ...DEFAULTS, url }, { ...CONTEXT, lora });
    t.teardown(() => sampler.dispose());
    return (prompt) => sampler.generate(policy, [{ prompt, random: new Random(0) }], greedy(1));
  };
  await t.resolves((await samplerOn({}))(await imageTokens()));
  const blind = await samplerOn({ skips: /visual/ });
  await t.resolves(blind(await promptOf(text)), 'text does not pass through them');
  await t.rejects(blind(await imageTokens()), { exitCode: 2, message: /layers model.visual.*\n.*--enable-tower-connector-lora/ });
});

t.test('an adapter on experts is refused before the server gets it', async (t) => {
  const name = goldenPath('qwen3-moe');
  const lora = { adapter: { rank: 3, alpha: 5, targetModules: [], restoreFrom: join(name, 'adapter') } };
  const { url } = await jsonServer(t, () => ({ data: [{ id: 'moe', owned_by: 'vllm' }] }));
  const sampler = plugin.create({ ...DEFAULTS, url }, { ...CONTEXT, lora });
  t.teardown(() => sampler.dispose());
  const replies = sampler.generate(await openPolicy(name, { lora }), [], greedy(1));
  await t.rejects(replies, { exitCode: 2, message: /covers the experts.*\n.*lora.exclude_modules/ });
});

t.test('a file is sent as it is, unless a server might see it otherwise', async (t) => {
  const jpeg = await fileFor(picture(20, 30), 'jpeg');
  t.equal(await dataUrl(await decodeImage(jpeg)), `data:image/jpeg;base64,${jpeg.toString('base64')}`);
  for (const odd of [sharp(jpeg).webp(), sharp(jpeg).withMetadata({ orientation: 6 }), sharp(jpeg).ensureAlpha(0.5).png()]) {
    const image = await decodeImage(await odd.toBuffer());
    const sent = Buffer.from((await dataUrl(image)).replace('data:image/png;base64,', ''), 'base64');
    t.ok((await sharp(sent).rotate().raw().toBuffer()).equals(image.rgb));
  }
});

t.test('tiles are refused', async (t) => {
  const policy = await openPolicy(goldenPath('idefics3'));
  const image = imageFromRgb(1, 1, new Uint8Array(3));
  const prompt = await policy.chat.prompt([{ role: 'user', content: [{ type: 'image', image }] }]);
  const sampler = samplerFor({ url: (await mockVllm(t, goldenPath('idefics3'))).url });
  await t.rejects(sampler.generate(policy, [{ prompt, random: new Random(0) }], greedy(1)), { exitCode: 2, message: /as tiles/ });
});

t.test('a served model: images, tool calls, stop strings, and a server that is busy or wrong', async (t) => {
  const call = { id: 'call-1', type: 'function', function: { name: 'add', arguments: '{"a": 1}' } };
  const answers = [503, { content: null, tool_calls: [call] }, { content: 'one STOP two' }, undefined];
  const server = await jsonServer(t, ({ path }, response) => {
    const message = path === '/v1/models' ? 404 : answers.shift();
    return typeof message === 'number' ? void response.writeHead(message).end() : { choices: [{ message, finish_reason: 'stop' }] };
  });
  const { served } = samplerFor({ url: `${server.url}/v1/`, model: 'theirs' });
  const ask = async (messages) => {
    const prompt = await served.chat.prompt(messages, [{ name: 'add' }]);
    return (await served.generate([{ prompt, random: new Random(0) }], { ...greedy(9), stopStrings: ['STOP'] }))[0];
  };
  const user = { role: 'user', content: [{ type: 'image', image: imageFromRgb(1, 1, new Uint8Array(3)) }] };
  const first = await ask([user]);
  t.match(first.text, /^<tool_call>\s*\{"name": ?"add", ?"arguments": ?\{"a": ?1\}\}\s*<\/tool_call>$/);
  const second = await ask([user, { role: 'assistant', content: first.text, tokens: first.tokens }, { role: 'tool', content: '2' }]);
  t.match(second, { text: /^one STOP$/, finish: 'stop' });
  t.match(server.requests.at(-1).body, {
    model: 'theirs',
    tools: [{ type: 'function', function: { name: 'add' } }],
    messages: [{ content: [{ image_url: { url: /^data:image\/png;base64,/ } }] }, { tool_calls: [call] }, { tool_call_id: 'call-1' }],
  });
  await t.rejects(ask([user]), /did not answer with a chat completion/);
});

t.test("a served model gets a chat's own calls, and continues its prefill", async (t) => {
  const server = await jsonServer(t, () => ({ data: [], choices: [{ message: { content: ' 2.' } }] }));
  const { served } = samplerFor({ url: server.url, model: 'theirs' });
  const [call, tool] = [{ name: 'add', arguments: '{"a": 1}' }, { type: 'function', function: { name: 'add', strict: true } }];
  const messages = [
    { role: 'assistant', content: '', tool_calls: [call] },
    { role: 'tool', content: '2' },
    { role: 'assistant', content: 'It is', prefix: true },
  ];
  const prompt = await served.chat.prompt(messages, [{ name: 'add', definition: JSON.stringify(tool) }]);
  await served.generate([{ prompt, random: new Random(0) }], greedy(9));
  t.hasStrict(server.requests.at(-1).body, {
    tools: [tool],
    messages: [{ tool_calls: [{ id: 'call_0_0', type: 'function', function: call }] }, { tool_call_id: 'call_0_0' }, { content: 'It is' }],
    continue_final_message: true,
    add_generation_prompt: false,
  });
});

t.test('every sampling setting is sent, but for those that an API refuses', async (t) => {
  const off = { top_k: -1, min_p: 0, repetition_penalty: 1, presence_penalty: 0, frequency_penalty: 0 };
  /** The settings in each request for two replies. `refusal` gives the text of a 400. */
  const sent = async (owner, refusal, settings) => {
    const server = await jsonServer(t, ({ path, body }, response) => {
      if (path === '/v1/models') return { data: [{ id: 'theirs', owned_by: owner }] };
      return refusal?.(body) ? void response.writeHead(400).end(refusal(body)) : { choices: [{ message: { content: 'yes' } }] };
    });
    const { served } = samplerFor({ url: server.url, model: 'theirs', concurrency: 1 });
    const request = { prompt: await served.chat.prompt([{ role: 'user', content: 'so?' }]), random: new Random(0) };
    await served.generate([request, request], { ...greedy(1), temperature: 1, ...settings });
    return server.requests.slice(1).map(({ body }) => pick(body, Object.keys(off)));
  };
  for (const owner of ['sglang', 'vllm', 'a gateway']) t.strictSame(await sent(owner), [off, off], owner);
  const rest = omit(off, 'min_p');
  t.strictSame(await sent('strict', (body) => 'min_p' in body && "Unknown parameter: 'min_p'"), [off, rest, rest]);
  t.strictSame(await sent('terse', (body) => 'min_p' in body && 'Bad request'), [off, {}, {}]);
  await t.rejects(sent('strict', (body) => 'top_k' in body && 'no top_k', { topK: 5 }), /no top_k/, "the recipe's own stay");
  const needsParser = () => '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set';
  await t.rejects(sent('vllm', needsParser), { exitCode: 2, message: /recipe doctor/ });
});
