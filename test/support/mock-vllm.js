// vLLM's routes as in its 0.35.0 source (vllm/entrypoints), with our own policy as the engine.
import { Random } from '#core/random.js';
import { openPolicy, withAdapter } from './golden.js';
import { jsonServer } from './json-server.js';

/** The fields of `CompletionRequest` and `SamplingParams` that a sampler has a use for. */
const SAMPLING = ['max_tokens', 'temperature', 'top_p', 'top_k', 'min_p', 'seed', 'stop', 'stop_token_ids', 'logprobs'];
const PENALTIES = ['presence_penalty', 'frequency_penalty', 'repetition_penalty'];

/** `drift` is added to every log-probability. `imageTokens(ids, urls)` stands for its expansion of placeholders. */
export async function mockVllm(t, name, { drift = 0, lora = true, imageTokens } = {}) {
  const models = new Map([['base', await openPolicy(name)]]);
  let engine = Promise.resolve();

  async function draw(model, prompt, params) {
    const unknown = Object.keys(params).filter((key) => ![...SAMPLING, ...PENALTIES].includes(key));
    if (unknown.length > 0 || params.logprobs !== 0) throw new Error(`vLLM would not take ${JSON.stringify(params)}`);
    const { max_tokens: maxNewTokens, temperature, top_p: topP, top_k: topK, stop: stopStrings, seed } = params;
    const settings = { maxNewTokens, temperature, topP, topK, stopStrings };
    const generate = () => models.get(model).generate([{ prompt, random: new Random(seed) }], settings);
    const [{ tokens, logprobs, finish }] = await (engine = engine.then(generate));
    const choice = { index: 0, token_ids: tokens, finish_reason: finish === 'length' ? 'length' : 'stop' };
    return [choice, logprobs.map((logprob) => logprob + drift)];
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
        models.set(id, await openPolicy(name, withAdapter(path)));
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
