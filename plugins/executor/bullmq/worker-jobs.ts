// What a worker does with each kind of job.
import { join } from 'node:path';
import omit from 'lodash/omit.js';
import { messageOf, RecipeError } from 'recipe-rl';
import { filesUnder, withScratch, type Policy, type Sampler, type WorkerHost } from 'recipe-rl/experimental';
import type { BlobStore } from './blob-store.js';
import { isPerMachine } from './job-config.js';
import { checked, Malformed, queueName, type Job, type JobResult, type Kind, type Messages } from './messages.js';
import type { Dispatcher } from './queues.js';
import { addTokens, answerSamples, counting } from './sampling.js';
import { loadEnv, loadPolicy, StageCache } from './worker-stage.js';

interface WorkerContext {
  readonly host: WorkerHost;
  readonly takes: readonly Kind[];
  readonly buildName: string;
  readonly dispatcher: Dispatcher;
  /** Records why this worker cannot work for the job's run, and gives the job back. */
  refuse(job: Job, error: unknown): never;
}

type Done = Pick<JobResult, 'weights' | 'output'>;

export class Jobs {
  readonly env;
  readonly model;

  constructor(private readonly worker: WorkerContext) {
    this.env = new StageCache(worker.host, loadEnv, worker.refuse);
    this.model = new StageCache(worker.host, loadPolicy, worker.refuse);
  }

  rollouts(job: Job, blobs: BlobStore): Promise<Done> {
    return this.env.use(job, blobs, async ({ play, runSamples }) => {
      const { assignments, actor } = checked('rollouts', await blobs.receive(job.input));
      const [tokens, warnings] = [{ requested: 0, computed: 0 }, new Map<string, string>()];
      const sampler: Sampler = {
        generate: async (_, live, settings) => {
          const question = { requests: live.map((request) => ({ ...request, random: request.random.state })), settings };
          const answer = await this.sampleFor(job, blobs, question, runSamples);
          if (answer.replies.length !== live.length)
            throw new RecipeError(`${answer.replies.length} replies came for ${live.length} prompts`);
          live.forEach(({ random }, index) => (random.state = answer.randoms[index]!));
          addTokens(tokens, answer.tokens);
          return [...answer.replies];
        },
      };
      const played = await play(assignments, actor, sampler, (topic, message) => void warnings.set(topic, message));
      // Each reply was checked to come from these weights.
      return { weights: job.weights, output: await blobs.send(job.space, { ...played, tokens, warnings: [...warnings] }) };
    });
  }

  async samples(job: Job, blobs: BlobStore): Promise<Done> {
    const [answer, weights] = await this.sampleHere(job, blobs, checked('samples', await blobs.receive(job.input)));
    return { weights, output: await blobs.send(job.space, answer) };
  }

  async gradients(job: Job, blobs: BlobStore): Promise<Done> {
    const [answer, weights] = await this.withPolicy(job, blobs, async (policy): Promise<Messages['computed']> => {
      const { sequences, pass, logprobsOf } = checked('gradients', await blobs.receive(job.input));
      if (logprobsOf) {
        const [all, tokens] = await counting(policy, () => policy.logprobs(sequences, logprobsOf, pass));
        return { loss: 0, sequences: all.map((logprobs) => ({ logprobs, metrics: {} })), tokens };
      }
      const [result, tokens] = await counting(policy, () => policy.accumulate(sequences, pass));
      const gradient = await withScratch(async (dir) => {
        await policy.sync.exportGradient(join(dir, 'gradient'));
        return blobs.sendFile(job.space, join(dir, 'gradient'));
      });
      return { ...result, gradient, tokens };
    });
    return { weights, output: await blobs.send(job.space, answer) };
  }

  /** However the run ends, that is the point's result, unless it was interrupted. */
  points(job: Job, blobs: BlobStore): Promise<Done> {
    const { host, refuse } = this.worker;
    return withScratch(async (scratch) => {
      const open = async (): ReturnType<WorkerHost['openRun']> => {
        const point = checked('points', await blobs.receive(job.input));
        const stages = point.stages.map((stage) => ({ ...stage, config: host.configOf(stage.config, 'run', isPerMachine) }));
        return host.openRun({ ...point, stages }, scratch);
      };
      const train = await open().catch((error: unknown) => refuse(job, error));
      let error: JobResult['error'];
      await train().catch((thrown: unknown) => {
        host.signal.throwIfAborted();
        error = { message: messageOf(thrown), exitCode: thrown instanceof RecipeError ? thrown.exitCode : 1 };
      });
      const dir = join(scratch, 'run');
      const files = await blobs.sendFolder(job.space, dir, filesUnder(dir).filter((name) => !/(^|\/)\./.test(name)));
      return { output: await blobs.send(job.space, { files, error }) };
    });
  }

  /** Gives what `work` does, and the weights that the policy held. */
  private withPolicy<T>(job: Job, blobs: BlobStore, work: (policy: Policy) => Promise<T>): Promise<[T, string]> {
    const { weights } = job;
    if (!weights?.includes('/')) throw new Malformed('a job that needs a model names no weights in the store');
    return this.model.use(job, blobs, async (model) => {
      if (model.weights !== weights) {
        await withScratch(async (dir) => model.policy.sync.loadWeights(await blobs.receiveFile(weights, join(dir, 'weights'))));
        model.weights = weights;
      }
      return [await work(model.policy), model.weights];
    });
  }

  private sampleHere(job: Job, blobs: BlobStore, question: Messages['samples']): Promise<[Messages['sampled'], string]> {
    return this.withPolicy(job, blobs, async (policy) => {
      const [answer, tokens] = await counting(policy, () =>
        answerSamples(question, (requests, settings) => policy.generate(requests, settings)),
      );
      return { ...answer, tokens };
    });
  }

  private async sampleFor(job: Job, blobs: BlobStore, question: Messages['samples'], runSamples: boolean): Promise<Messages['sampled']> {
    const { takes, dispatcher, buildName } = this.worker;
    if (!runSamples && takes.includes('samples')) return (await this.sampleHere(job, blobs, question))[0];
    const input = await blobs.send(job.space, { ...question, requests: question.requests.map((request) => omit(request, 'isOver')) });
    const { output } = await dispatcher.submit(queueName('samples', runSamples ? job.run : buildName), { ...job, input });
    return checked('sampled', await blobs.receive(output!));
  }
}
