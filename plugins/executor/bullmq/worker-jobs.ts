// What a worker does with each kind of job.
import { join } from 'node:path';
import { RecipeError, type RunOptions } from 'recipe-rl';
import { withScratch, type Policy, type Sampler, type Trainer } from 'recipe-rl/experimental';
import type { BuiltSlots } from '../../../core/plugin/define.js';
import { play } from '../../../core/train/rollouts.js';
import type { BlobStore } from './blob-store.js';
import { checked, Malformed, queueName, type Job, type JobResult, type Kind, type Messages } from './messages.js';
import type { Dispatcher } from './queues.js';
import { loadPoint, trainPoint } from './remote-sweep.js';
import { addTokens, answerSamples, counting } from './sampling.js';
import { hostEnv, hostModel, StageCache, type HostedEnv, type HostedModel, type Machine } from './worker-stage.js';

export interface WorkerContext extends Machine, RunOptions {
  readonly signal: AbortSignal;
  readonly takes: readonly Kind[];
  readonly buildName: string;
  readonly dispatcher: Dispatcher;
  /** Records why this worker cannot work for the job's run, and gives the job back. */
  refuse(job: Job, error: unknown): never;
}

type Done = Pick<JobResult, 'weights' | 'output'>;

export class Jobs {
  readonly env: StageCache<HostedEnv>;
  readonly model: StageCache<HostedModel>;

  constructor(private readonly place: WorkerContext) {
    this.env = new StageCache((description, ...rest) => hostEnv(description, place, ...rest), place.refuse);
    this.model = new StageCache((description, ...rest) => hostModel(description, place, ...rest), place.refuse);
  }

  rollouts(job: Job, parcels: BlobStore): Promise<Done> {
    return this.env.use(job, parcels, async ({ description, config, slots, chat }) => {
      const { assignments, player } = checked('rollouts', await parcels.receive(job.input));
      const [tokens, warnings] = [{ requested: 0, computed: 0 }, new Map<string, string>()];
      const sampler: Sampler = {
        generate: async (_, live, settings) => {
          const question = { requests: live.map((request) => ({ ...request, random: request.random.state })), settings };
          const answer = await this.sampleFor(job, parcels, question, description.runSamples);
          if (answer.replies.length !== live.length)
            throw new RecipeError(`${answer.replies.length} replies came for ${live.length} prompts`);
          live.forEach(({ random }, index) => (random.state = answer.randoms[index]!));
          addTokens(tokens, answer.tokens);
          return [...answer.replies];
        },
      };
      // Playing reads no more of the slots, or of the policy, than this.
      const trainer: Trainer = {
        stage: description.name,
        config,
        slots: { ...slots, sampler } as BuiltSlots,
        policy: { chat, contextLength: description.contextLength } as Policy,
        signal: this.place.signal,
        warn: (topic, message) => void warnings.set(topic, message),
      };
      const played = await play(trainer, assignments, player);
      // Each reply was checked to come from these weights.
      return { weights: job.weights, output: await parcels.send(job.space, { ...played, tokens, warnings: [...warnings] }) };
    });
  }

  async samples(job: Job, parcels: BlobStore): Promise<Done> {
    const [answer, weights] = await this.sampleHere(job, parcels, checked('samples', await parcels.receive(job.input)));
    return { weights, output: await parcels.send(job.space, answer) };
  }

  async gradients(job: Job, parcels: BlobStore): Promise<Done> {
    const [answer, weights] = await this.withPolicy(job, parcels, async (policy): Promise<Messages['computed']> => {
      const { sequences, pass, score } = checked('gradients', await parcels.receive(job.input));
      if (score) {
        const [scores, tokens] = await counting(policy, () => policy.logprobs(sequences, score, pass));
        return { loss: 0, sequences: scores.map((logprobs) => ({ logprobs, metrics: {} })), tokens };
      }
      const [result, tokens] = await counting(policy, () => policy.accumulate(sequences, pass));
      const gradient = await withScratch(async (dir) => {
        await policy.sync.exportGradient(join(dir, 'gradient'));
        return parcels.sendFile(job.space, join(dir, 'gradient'));
      });
      return { ...result, gradient, tokens };
    });
    return { weights, output: await parcels.send(job.space, answer) };
  }

  points(job: Job, parcels: BlobStore): Promise<Done> {
    const { settings, plugins, signal, progress, refuse } = this.place;
    return withScratch(async (scratch) => {
      const load = async (): ReturnType<typeof loadPoint> =>
        loadPoint(checked('points', await parcels.receive(job.input)), settings, plugins, scratch);
      const recipe = await load().catch((error: unknown) => refuse(job, error));
      return { output: await parcels.send(job.space, await trainPoint(recipe, parcels, job.space, { signal, progress })) };
    });
  }

  /** Gives what `work` does, and the weights that the policy held. */
  private withPolicy<T>(job: Job, parcels: BlobStore, work: (policy: Policy) => Promise<T>): Promise<[T, string]> {
    const { weights } = job;
    if (!weights?.includes('/')) throw new Malformed('a job that needs a model names no weights in the store');
    return this.model.use(job, parcels, async (model) => {
      if (model.weights !== weights) {
        await withScratch(async (dir) => model.policy.sync.loadWeights(await parcels.receiveFile(weights, join(dir, 'weights'))));
        model.weights = weights;
      }
      return [await work(model.policy), model.weights];
    });
  }

  private sampleHere(job: Job, parcels: BlobStore, question: Messages['samples']): Promise<[Messages['sampled'], string]> {
    return this.withPolicy(job, parcels, async (policy) => {
      const [answer, tokens] = await counting(policy, () =>
        answerSamples(question, (requests, settings) => policy.generate(requests, settings)),
      );
      return { ...answer, tokens };
    });
  }

  private async sampleFor(job: Job, parcels: BlobStore, question: Messages['samples'], runSamples: boolean): Promise<Messages['sampled']> {
    const { takes, dispatcher, buildName } = this.place;
    if (!runSamples && takes.includes('samples')) return (await this.sampleHere(job, parcels, question))[0];
    const input = await parcels.send(job.space, question);
    const { output } = await dispatcher.submit(queueName('samples', runSamples ? job.run : buildName), { ...job, input });
    return checked('sampled', await parcels.receive(output!));
  }
}
