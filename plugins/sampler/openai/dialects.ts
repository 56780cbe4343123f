// Token ids in, token ids and log-probabilities out. The OpenAI API has no such route, so each server has its own.
import { InputError } from 'recipe-rl';
import { ServiceError } from 'recipe-rl/env';
import type { GenerationRequest, GenerationSettings } from 'recipe-rl/experimental';
import { collapsed, dataUrl, pictureOf } from './images.js';
import { neutralFields, samplingFields, SEE_DOCTOR, type Server } from './server.js';

/** As the server gave them, not yet checked. */
export interface RawCompletion {
  readonly tokens: unknown;
  readonly logprobs: unknown;
  readonly promptLength: unknown;
  readonly isCut: boolean;
}

export interface TokenRequest extends GenerationRequest {
  readonly model: string;
  readonly endTokens: readonly number[];
  readonly settings: GenerationSettings;
}

export type Dialect = (server: Server, draw: TokenRequest) => Promise<RawCompletion>;

interface VllmReply {
  readonly choices?: readonly {
    readonly token_ids?: unknown;
    readonly finish_reason?: string;
    readonly logprobs?: { readonly token_logprobs?: unknown; readonly content?: readonly { readonly logprob?: unknown }[] };
  }[];
  readonly usage?: { readonly prompt_tokens?: unknown };
  readonly prompt_token_ids?: readonly unknown[];
}

async function vllmWithImages(server: Server, { model, prompt }: TokenRequest, sampling: object): Promise<unknown> {
  // Only patches that stand for a whole image have its hash.
  if (prompt.images.some(({ patches: { hash, source } }) => source?.image.hash !== hash)) {
    const remedy = "set sampler=local; or set sampler.model, to evaluate through the server's chat API";
    throw new InputError(`this model sees an image as tiles, which cannot be sent to vLLM beside token ids\n  ${remedy}`);
  }
  const urls = await Promise.all(prompt.images.map(async ({ patches }) => dataUrl(await pictureOf(patches.source!))));
  const parts = urls.map((url) => ({ type: 'image_url', url }));
  const body = { model, token_ids: collapsed(prompt), content_parts: parts, sampling_params: sampling, return_token_ids: true };
  return server.service.post('/inference/v1/generate', body).catch((error: unknown) => {
    if (!(error instanceof ServiceError) || error.status !== 404) throw error;
    throw new InputError(`${error.message}\n  prompts with images need this route: start vLLM with --enable-scale-out\n  ${SEE_DOCTOR}`);
  });
}

const vllm: Dialect = async (server, draw) => {
  const { model, prompt, settings, endTokens } = draw;
  const stops = { stop: settings.stopStrings, stop_token_ids: endTokens };
  const sampling = { ...samplingFields(draw, settings), ...neutralFields('vllm', settings), ...stops, logprobs: 0 };
  const reply = (await (prompt.images.length > 0
    ? vllmWithImages(server, draw, sampling)
    : server.service.post('/v1/completions', { model, prompt: prompt.tokens, ...sampling, return_token_ids: true }))) as VllmReply | null;
  const choice = reply?.choices?.[0];
  if (choice?.finish_reason === 'length' && Array.isArray(choice.token_ids) && choice.token_ids.length < settings.maxNewTokens) {
    const finding = `the server cut a reply at ${choice.token_ids.length} tokens, where ${settings.maxNewTokens} were allowed`;
    throw new InputError(`${finding}\n  start vLLM with --generation-config vllm, and a longer --max-model-len\n  ${SEE_DOCTOR}`);
  }
  return {
    tokens: choice?.token_ids,
    logprobs: choice?.logprobs?.token_logprobs ?? choice?.logprobs?.content?.map((entry) => entry.logprob),
    promptLength: reply?.prompt_token_ids?.length ?? reply?.usage?.prompt_tokens,
    isCut: choice?.finish_reason === 'length',
  };
};

interface LlamaReply {
  readonly tokens?: readonly unknown[];
  readonly tokens_evaluated?: unknown;
  readonly stop_type?: string;
  readonly completion_probabilities?: readonly { readonly prob?: number; readonly logprob?: number }[];
}

const llamacpp: Dialect = async (server, draw) => {
  const { model, prompt, settings } = draw;
  if (prompt.images.length > 0) {
    throw new InputError('llama.cpp takes no images beside token ids\n  set sampler.model, to evaluate through its chat API');
  }
  // Probabilities from before sampling are those of temperature 1.
  const probabilities = { n_probs: 1, post_sampling_probs: settings.temperature !== 0 && settings.temperature !== 1 };
  const sampling = { ...samplingFields(draw, settings), ...neutralFields('llamacpp', settings), stop: settings.stopStrings };
  const body = { model, prompt: prompt.tokens, ...sampling, ...probabilities, return_tokens: true };
  const reply = (await server.service.post('/completion', body)) as LlamaReply | null;
  const logprobs = (reply?.completion_probabilities ?? []).map(({ prob, logprob }) => logprob ?? Math.log(prob!));
  return {
    tokens: reply?.tokens,
    // It lists none for a stop string, or for a token that ends within a character.
    logprobs: logprobs.length === reply?.tokens?.length ? logprobs : [],
    promptLength: reply?.tokens_evaluated,
    isCut: reply?.stop_type === 'limit',
  };
};

/** By the `owned_by` of the server's models. */
export const DIALECTS: ReadonlyMap<string | undefined, Dialect> = new Map([
  ['vllm', vllm],
  ['llamacpp', llamacpp],
]);
