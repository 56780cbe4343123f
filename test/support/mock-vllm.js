// vLLM's routes as in its 0.35.0 source (vllm/entrypoints), with our own policy as the engine. test/long/vllm.test.js meets the real one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import range from 'lodash/range.js';
import sum from 'lodash/sum.js';
import { Random } from '#core/base/random.js';
import { openModel } from '#core/model/hub/open.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { openPolicy, readTensors, temporaryFolder, withAdapter } from './golden.js';
import { jsonServer } from './json-server.js';

/** The fields of `CompletionRequest` and `SamplingParams` that a sampler has a use for. */
const SAMPLING = ['max_tokens', 'temperature', 'top_p', 'top_k', 'min_p', 'seed', 'stop', 'stop_token_ids', 'logprobs'];
const PENALTIES = ['presence_penalty', 'frequency_penalty', 'repetition_penalty'];

/** Of these probabilities, by sorting: the sum of those that top-k and then top-p keep. */
function keptMass(probabilities, { topK, topP }) {
  const best = probabilities.toSorted((a, b) => b - a).slice(0, topK || undefined);
  const wanted = topP * sum(best);
  return best.reduce((kept, p) => (kept < wanted ? kept + p : kept), 0);
}

/**
 * `drift` is added to every log-probability. `imageTokens(ids, urls)` stands for its expansion of placeholders. `processed` is
 * `--logprobs-mode processed_logprobs`. It skips an adapter's layers that match `skips`, and cuts every reply at `mostTokens`.
 */
export async function mockVllm(t, name, options = {}) {
  const { drift = 0, lora = true, imageTokens, processed = false, skips, mostTokens = Infinity, pause = 0 } = options;
  const base = await openPolicy(name);
  const models = new Map([['base', async () => base]]);
  const [byConfig, folder] = [new Map(), temporaryFolder(t)];
  let engine = Promise.resolve();

  /** Adapters of one shape share a policy, since compiling one takes longer than all else. */
  async function load(id, path) {
    const [config, file] = [readFileSync(join(path, 'adapter_config.json'), 'utf8'), join(folder, id)];
    if (!byConfig.has(config)) byConfig.set(config, await openPolicy(name, withAdapter(path)));
    const tensors = readTensors(join(path, 'adapter_model.safetensors'));
    for (const [key, { data }] of tensors) if (skips?.test(key)) data.fill(0);
    writeTensors(file, tensors);
    return () => byConfig.get(config).sync.loadWeights(file).then(() => byConfig.get(config));
  }

  async function reported(policy, prompt, { tokens, logprobs }, settings) {
    const { temperature, topK, topP } = settings;
    const score = (replies, at) =>
      policy.logprobs(replies.map((reply) => ({ prompt, reply })), 'current', { temperature: at, microBatchSize: Infinity });
    if (temperature === 0 || (temperature === 1 && !processed)) return logprobs;
    if (!processed) return [...(await score([tokens], 1))[0]];
    // As when the two best logits are equal in bfloat16: top-k keeps ties.
    if (topK === 1) return tokens.map(() => -Math.LN2);
    if (topK === 0 && topP === 1) return logprobs;
    const vocabulary = range((await openModel(name)).config.vocab_size);
    const all = await score(tokens.flatMap((_, at) => vocabulary.map((token) => [...tokens.slice(0, at), token])), temperature);
    const distribution = (at) => vocabulary.map((token) => Math.exp(all[at * vocabulary.length + token][at]));
    return logprobs.map((logprob, at) => logprob - Math.log(keptMass(distribution(at), settings)));
  }

  function draw(model, prompt, params) {
    const unknown = Object.keys(params).filter((key) => ![...SAMPLING, ...PENALTIES].includes(key));
    if (unknown.length > 0 || params.logprobs !== 0) throw new Error(`vLLM would not take ${JSON.stringify(params)}`);
    const { max_tokens: asked, temperature, top_p: topP, top_k: topK, stop: stopStrings, seed } = params;
    const settings = { maxNewTokens: Math.min(asked, mostTokens), temperature, topP, topK: Math.max(topK, 0), stopStrings };
    return (engine = engine.then(async () => {
      if (pause > 0) await setTimeout(pause);
      const policy = await models.get(model)();
      const [reply] = await policy.generate([{ prompt, random: new Random(seed) }], settings);
      const choice = { index: 0, token_ids: reply.tokens, finish_reason: reply.finish === 'length' ? 'length' : 'stop' };
      return [choice, (await reported(policy, prompt, reply, settings)).map((logprob) => logprob + drift)];
    }));
  }

  const routes = {
    '/v1/models': () => ({
      data: [...models.keys()].map((id) => ({ id, owned_by: 'vllm', root: name, parent: id === 'base' ? null : 'base' })),
    }),
    async '/v1/completions'({ model, prompt, return_token_ids: wantsIds, ...params }) {
      const [choice, logprobs] = await draw(model, { tokens: prompt, images: [] }, params);
      const ids = { token_ids: wantsIds ? choice.token_ids : null };
      return { choices: [{ ...choice, ...ids, logprobs: { token_logprobs: logprobs } }], usage: { prompt_tokens: prompt.length } };
    },
    async '/inference/v1/generate'({ model, token_ids: ids, content_parts: parts, sampling_params: params, return_token_ids: wantsIds }) {
      const prompt = await imageTokens(ids, parts.filter(({ type }) => type === 'image_url').map(({ url }) => url));
      const [choice, logprobs] = await draw(model, prompt, params);
      const content = logprobs.map((logprob, at) => ({ token_id: choice.token_ids[at], logprob, top_logprobs: [] }));
      return { choices: [{ ...choice, logprobs: { content } }], prompt_token_ids: wantsIds ? prompt.tokens : null };
    },
    ...(lora && {
      async '/v1/load_lora_adapter'({ lora_name: id, lora_path: path }, response) {
        models.set(id, await load(id, path));
        response.end(`Success: LoRA adapter '${id}' added successfully.`);
      },
      '/v1/unload_lora_adapter'({ lora_name: id }, response) {
        models.delete(id);
        response.end(`Success: LoRA adapter '${id}' removed successfully.`);
      },
    }),
  };
  const server = await jsonServer(t, ({ path, body }, response) =>
    routes[path] ? routes[path](body, response) : void response.writeHead(404).end('{"detail":"Not Found"}'),
  );
  return { ...server, models };
}
