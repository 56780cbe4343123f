// The connection to the user's server, and the sampling fields that both kinds of request share.
import { InputError, RecipeError } from 'recipe-rl';
import { Service } from 'recipe-rl/env';
import { limiter, type GenerationRequest, type GenerationSettings, type Limiter } from 'recipe-rl/experimental';
import type { OpenaiSamplerOptions } from 'recipe-rl/schemas';

export const SEE_DOCTOR = '`recipe doctor` prints the whole vllm command';

/** An entry of `/v1/models`. vLLM lists adapters too, each with a `parent`. */
export interface ModelCard {
  readonly id: string;
  readonly owned_by?: string;
  readonly parent?: string | null;
  /** vLLM's: the model as its command line names it. */
  readonly root?: string | null;
}

/** The user's server. Nothing is sent, and the key is not read, until it is first used. */
export class Server {
  private client: Service | undefined;
  private readonly limit: Limiter;
  private cards: Promise<ModelCard[]> | undefined;

  constructor(private readonly options: OpenaiSamplerOptions) {
    this.limit = limiter(options.concurrency);
    this.connect(undefined);
  }

  get service(): Service {
    const { api_key_env: variable } = this.options;
    const apiKey = variable === null ? undefined : process.env[variable];
    if (variable !== null && !apiKey) {
      throw new InputError('sampler.api_key_env names an environment variable that is not set\n  give it the name, not the key itself');
    }
    return (this.client ??= this.connect(apiKey));
  }

  models(): Promise<ModelCard[]> {
    return (this.cards ??= this.service.get('/v1/models').then((reply) => {
      const cards = (reply as { data?: unknown } | null)?.data;
      if (Array.isArray(cards) && cards.every((card) => typeof card?.id === 'string')) return cards as ModelCard[];
      throw this.malformed('a list of models');
    }));
  }

  malformed(wanted: string): RecipeError {
    return new RecipeError(`the server at ${this.service.address} did not answer with ${wanted}\n  check sampler.url, and its version`);
  }

  /** In order, with at most `concurrency` under way. After a failure no more are started. */
  each<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
    let failure: Promise<never> | undefined;
    return Promise.all(items.map((item) => this.limit(() => failure ?? work(item).catch((error) => (failure = Promise.reject(error))))));
  }

  close(): void {
    this.client?.close();
  }

  private connect(apiKey: string | undefined): Service {
    const { url, timeout, attempts } = this.options;
    return new Service({ key: 'sampler.url', url: url.replace(/\/v1\/*(?=\?|$)/, ''), timeout, attempts, apiKey });
  }
}

/** What the recipe asks for. */
export function samplingFields({ random }: GenerationRequest, { maxNewTokens, temperature, topP, topK }: GenerationSettings): object {
  return { max_tokens: maxNewTokens, temperature, top_p: topP, ...(topK > 0 && { top_k: topK }), seed: random.int(2 ** 31) };
}

/** Every other setting, switched off. A server fills one that is missing from its own defaults, or from the model's files. */
export function neutralFields(owner: string | undefined, { topK }: GenerationSettings): object {
  // SGLang refuses a top_k of 0.
  const common = { ...(topK === 0 && { top_k: owner === 'llamacpp' ? 0 : -1 }), min_p: 0, presence_penalty: 0, frequency_penalty: 0 };
  return { ...common, ...(owner === 'llamacpp' ? { samplers: ['temperature', 'top_k', 'top_p'] } : { repetition_penalty: 1 }) };
}

/** The text up to the end of its first stop string, if it holds one. */
export function untilStop(text: string, stopStrings: readonly string[]): string | undefined {
  const ends = stopStrings.filter((stop) => text.includes(stop)).map((stop) => text.indexOf(stop) + stop.length);
  return ends.length > 0 ? text.slice(0, Math.min(...ends)) : undefined;
}
