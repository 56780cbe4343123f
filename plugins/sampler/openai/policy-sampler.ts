// Samples the policy's own model on the server, and keeps the server's adapter equal to the policy's. Before the first reply, it checks
// that the server really holds that model.
import mean from 'lodash/mean.js';
import { InputError, Random, RecipeError, type Image } from 'recipe-rl';
import type { Completion, GenerationRequest, GenerationSettings, Policy, Prompt, Sampler } from 'recipe-rl/experimental';
import type { OpenaiSamplerOptions, RecipeConfig } from 'recipe-rl/schemas';
import { checkAppliesLayers } from './adapter-check.js';
import { Snapshot } from './adapter.js';
import { DIALECTS } from './dialects.js';
import { SEE_DOCTOR, untilStop, type ModelCard, type Server } from './server.js';
import { checkServesTrained } from './weights-check.js';

const AS_SERVED = 'to evaluate whatever it serves, set sampler.model to its name there';
const PROBE: GenerationSettings = { maxNewTokens: 16, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
const GREEDY: GenerationSettings = { ...PROBE, maxNewTokens: 4, temperature: 0 };
/** Even a model that is sure of its reply has other log-probabilities at this temperature than at 1. */
const HOT = 2;
/** The mean difference of log-probabilities beyond which rounding and quantisation are no explanation. */
const OTHER_MODEL = 1;

type Probe = Completion & { readonly prompt: Prompt };

function isListOf(value: unknown, test: (item: number) => boolean): value is number[] {
  return Array.isArray(value) && value.every(test);
}

/** The mean difference between a reply's log-probabilities and the policy's at `temperature`. */
async function gapAt(policy: Policy, { prompt, tokens, logprobs }: Probe, temperature: number): Promise<number> {
  const [own] = await policy.logprobs([{ prompt, reply: tokens }], 'current', { temperature, microBatchSize: 1 });
  return mean(logprobs.map((logprob, at) => Math.abs(logprob - own![at]!)));
}

export class PolicySampler {
  /** Whether the server's log-probabilities are those after the temperature, top-k and top-p, and not the model's raw ones. */
  isProcessed = false;
  private snapshot: Snapshot | undefined;
  /** The name under which the server has the current weights. */
  private current: Promise<string> | undefined;
  private readonly calls = new Set<Promise<unknown>>();
  private isVerified = false;
  private trains = false;
  private readonly layerChecks: { language?: Promise<void>; vision?: Promise<void> } = {};
  /** The adapters of those checks, while they are on the server. */
  private readonly trials = new Set<Snapshot>();

  constructor(
    private readonly server: Server,
    private readonly options: OpenaiSamplerOptions,
    private readonly config: RecipeConfig['policy'],
    private readonly hasAdapter: boolean,
    private readonly modelDir: () => string,
  ) {}

  /** New weights replace the server's adapter only when the calls that use it have ended. */
  generate(policy: Policy, requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    this.current ??= Promise.allSettled(this.calls).then(() => this.refresh(policy));
    const call = this.current.then((model) => this.generateWith(model, policy, requests, settings));
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  private async generateWith(model: string, ...[policy, requests, settings]: Parameters<Sampler['generate']>): Promise<Completion[]> {
    if (model === this.snapshot?.name) {
      const image = requests.find(({ prompt }) => prompt.images.length > 0)?.prompt.images[0]!.patches.source?.image;
      if (image) await this.checkLayers(policy, image);
    }
    const limit = this.config.max_total_sequence_length ?? Infinity;
    return this.server.each(requests, (request) => {
      // The server need not have room for more than a sample may hold.
      const maxNewTokens = Math.min(settings.maxNewTokens, limit - request.prompt.tokens.length);
      return this.draw(policy, model, request, { ...settings, maxNewTokens });
    });
  }

  weightsChanged(): void {
    this.current = undefined;
  }

  /** Meets now whatever would stop the second step. */
  async prepareToTrain(policy: Policy): Promise<void> {
    this.trains = true;
    const model = await (this.current = this.refresh(policy));
    const hot = await this.probe(policy, model, { ...PROBE, temperature: HOT });
    this.isProcessed = (await gapAt(policy, hot, HOT)) < (await gapAt(policy, hot, 1));
    const { temperature } = this.config.generation;
    if (this.isProcessed || temperature === 0 || temperature === 1) return;
    throw new InputError(
      `the server gives log-probabilities of temperature 1, but policy.generation.temperature is ${temperature}\n` +
        `  start vLLM with --logprobs-mode processed_logprobs\n  ${SEE_DOCTOR}`,
    );
  }

  async dispose(): Promise<void> {
    await Promise.all([this.snapshot, ...this.trials].map((snapshot) => snapshot?.remove()));
  }

  private async base(): Promise<ModelCard> {
    const card = (await this.server.models()).find(({ parent }) => !parent);
    if (card && DIALECTS.has(card.owned_by)) return card;
    const what = `the server at ${this.server.service.address} is neither vLLM nor llama.cpp, so it cannot be sent token ids`;
    throw new InputError(`${what}\n  ${AS_SERVED}`);
  }

  private async refresh(policy: Policy): Promise<string> {
    const card = await this.base();
    checkServesTrained(this.modelDir(), card);
    const { id, owned_by: owner } = card;
    let model = id;
    if (this.hasAdapter) {
      await this.snapshot?.remove();
      const snapshot = (this.snapshot = new Snapshot(this.server, this.options.adapter_dir));
      await policy.save(snapshot.dir);
      if (this.trains || !snapshot.isNeutral()) {
        if (owner !== 'vllm') {
          throw new InputError(
            'llama.cpp loads adapters only when it starts, so it cannot follow one that is trained\n' +
              '  train with vLLM or sampler=local; to evaluate an adapter, start llama.cpp with --lora and set sampler.model',
          );
        }
        await snapshot.checkHasNoStacks();
        await snapshot.load();
        model = snapshot.name;
      }
    }
    if (!this.isVerified) await this.verify(policy, model, id);
    if (model !== id) await this.checkLayers(policy);
    return model;
  }

  /** Once for the language model, and once for the vision tower, which matters only from the first `image` on. */
  private checkLayers(policy: Policy, image?: Image): Promise<void> {
    const part = image ? 'vision' : 'language';
    return (this.layerChecks[part] ??= checkAppliesLayers(this.snapshot!.tensors(), part, async (write) => {
      const trial = new Snapshot(this.server, this.options.adapter_dir);
      this.trials.add(trial);
      await write(trial.dir);
      await trial.load();
      const reply = await this.probe(policy, trial.name, GREEDY, image);
      await trial.remove();
      this.trials.delete(trial);
      return reply;
    }));
  }

  /** Token ids mean nothing to another model, and its replies would be scored as if they were this one's. */
  private async verify(policy: Policy, model: string, id: string): Promise<void> {
    const gap = await gapAt(policy, await this.probe(policy, model, PROBE), 1).catch((error: unknown) => {
      // A token outside the vocabulary.
      if (error instanceof InputError) return Infinity;
      throw error;
    });
    if (gap > OTHER_MODEL) {
      const finding = gap < Infinity ? `their log-probabilities differ by ${gap.toFixed(1)} a token` : 'their vocabularies differ';
      const what = `the server's model ${JSON.stringify(id)} is not the policy's: ${finding}`;
      throw new InputError(`${what}\n  serve the model that this stage starts from; ${AS_SERVED}`);
    }
    this.isVerified = true;
  }

  /** A short reply to a fixed prompt. Where it comes without log-probabilities, its first token alone is asked for. */
  private async probe(policy: Policy, model: string, settings: GenerationSettings, image?: Image): Promise<Probe> {
    const text = 'Name some things.';
    const prompt = await policy.chat.prompt([{ role: 'user', content: image ? [{ type: 'image', image }, { type: 'text', text }] : text }]);
    const reply = await this.draw(policy, model, { prompt, random: new Random('probe') }, settings);
    if (reply.logprobs.length > 0 || settings.maxNewTokens === 1) return { ...reply, prompt };
    return this.probe(policy, model, { ...settings, maxNewTokens: 1 }, image);
  }

  private async draw(policy: Policy, model: string, request: GenerationRequest, asked: GenerationSettings): Promise<Completion> {
    const { chat, contextLength } = policy;
    const sent = request.prompt.tokens.length;
    const settings = { ...asked, maxNewTokens: Math.min(asked.maxNewTokens, contextLength - sent) };
    const dialect = DIALECTS.get((await this.base()).owned_by)!;
    const drawn = await dialect(this.server, { ...request, model, settings, endTokens: [...chat.endTokens] });
    if (!isListOf(drawn.tokens, Number.isInteger) || drawn.tokens.length === 0) throw this.server.malformed('token ids');
    if (!isListOf(drawn.logprobs, Number.isFinite) || ![0, drawn.tokens.length].includes(drawn.logprobs.length)) {
      throw this.server.malformed('a log-probability for each token');
    }
    if (drawn.promptLength !== sent) {
      const remedy = request.prompt.images.length > 0 ? 'give it the image settings of the policy' : 'give it a longer context';
      throw new RecipeError(`the server made a prompt of ${sent} tokens into one of ${drawn.promptLength}\n  ${remedy}`);
    }

    // The server may know fewer end tokens than the model's files name.
    const end = drawn.tokens.findIndex((token) => chat.endTokens.has(token)) + 1;
    const [tokens, logprobs] = [drawn.tokens.slice(0, end || undefined), drawn.logprobs.slice(0, end || undefined)];
    const text = chat.decode(tokens);
    const stopped = untilStop(text, settings.stopStrings);
    if (stopped !== undefined) return { tokens, logprobs, text: stopped, finish: 'stop' };
    return { tokens, logprobs, text, finish: end === 0 && drawn.isCut ? 'length' : 'end' };
  }
}
