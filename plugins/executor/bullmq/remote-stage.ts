// A stage whose rollouts and gradients are jobs. Its own process keeps the tasks, the reward, the optimizer and the checkpoints.
import { basename, dirname, join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { InputError, RecipeError } from 'recipe-rl';
import {
  ADAPTER_CONFIG, ADAPTER_WEIGHTS, COMPANIONS, filesUnder, limiter, rolloutBatches, secondsSince, shares, withScratch, type Actor,
  type Assignment, type GradientResult, type LoadedStage, type Policy, type Rollouts, type Trainer, type TrainSequence,
} from 'recipe-rl/experimental';
import type { QueueClient } from './client.js';
import { outbound } from './job-config.js';
import { checked, queueName, type Folder, type Messages, type StageDescription } from './messages.js';
import { consume } from './queues.js';
import { briefly } from './redis.js';
import { addTokens, answerSamples } from './sampling.js';

/** Rounds of rollouts whose episodes share a space in the store. The last two spaces are kept. */
const ROUNDS_PER_SPACE = 8;
/** Requests that the run passes on to a sampling server at once. */
const RELAYED = 256;

async function describe(client: QueueClient, stage: LoadedStage, runSamples: boolean): Promise<StageDescription> {
  const { trainer, files, shown, fromScratch = false, adapterDir } = stage;
  if (!files) throw new InputError('a model that is only served cannot be evaluated through a queue\n  set executor=local');
  const send = (dir: string, names: readonly string[], space = 'models'): Promise<Folder> => client.blobs.sendFolder(space, dir, names);
  const sendAdapter = (dir?: string): Promise<Folder> | undefined => {
    return dir === undefined ? undefined : send(dir, [ADAPTER_CONFIG, ADAPTER_WEIGHTS], client.space('stage'));
  };
  // The run's own checkpoints are of no use to a later run, so they go when it ends.
  const space = files.dir.startsWith(stage.dir) ? client.space('stage') : 'models';
  const shards = fromScratch || (runSamples && !client.options.jobs.includes('gradients')) ? [] : await files.weights();
  const small = filesUnder(files.dir).filter((name) => name === 'config.json' || COMPANIONS.has(name) || name.endsWith('.jinja'));
  const weights = await send(dirname(shards[0] ?? '.'), shards.map((shard) => basename(shard)), space);
  return {
    name: trainer.stage,
    config: outbound(trainer.config, shown),
    contextLength: trainer.policy.contextLength,
    observes: trainer.slots.agent.observes,
    maxScreenshots: trainer.slots.agent.maxScreenshots,
    model: { name: files.name, files: await send(files.dir, small, space), weights },
    fromScratch,
    adapter: await sendAdapter(adapterDir),
    restored: await sendAdapter(trainer.slots.lora.adapter?.restoreFrom),
    runSamples,
  };
}

class RemoteStage {
  private readonly local: Policy;
  private readonly tokens = { requested: 0, computed: 0 };
  private rounds = 0;
  /** The key of the weights as they are, once a job has needed them. */
  private current: Promise<string> | undefined;
  /** Keys in the store, and those among them that rollouts or a gradient are using. */
  private readonly sent = new Set<string>();
  private readonly inUse: string[] = [];
  private readonly sending = limiter(1);
  /** Names the weights as they are, where none are sent. */
  private updates = 0;

  constructor(
    private readonly client: QueueClient,
    private readonly trainer: Trainer,
    private readonly stage: string,
    private readonly runSamples: boolean,
  ) {
    this.local = trainer.policy;
  }

  policy(): Policy {
    const { local, tokens } = this;
    const remote: Pick<Policy, 'logprobs' | 'accumulate'> = {
      logprobs: async (sequences, logprobsOf, pass) => {
        const bare = sequences.map(({ prompt, reply }) => ({ prompt, reply, weight: 0, advantage: 0 }));
        return (await this.compute({ sequences: bare, pass, logprobsOf })).sequences.map(({ logprobs }) => logprobs);
      },
      accumulate: (sequences, pass) => this.compute({ sequences, pass }),
    };
    return {
      ...local,
      ...(this.client.options.jobs.includes('gradients') && remote),
      tokens: {
        get requested() {
          return local.tokens.requested + tokens.requested;
        },
        get computed() {
          return local.tokens.computed + tokens.computed;
        },
      },
      update: (settings) => {
        this.current = undefined;
        this.updates++;
        return local.update(settings);
      },
    };
  }

  play(assignments: readonly Assignment[], actor: Actor, onProgress?: (finished: number) => void): Promise<Rollouts> {
    const playWith = (weights?: string): Promise<Rollouts> => this.playWith(weights, assignments, actor, onProgress);
    if (actor === 'expert') return playWith();
    return this.runSamples ? playWith(this.label()) : this.withWeights(playWith);
  }

  private async playWith(
    weights: string | undefined,
    ...[assignments, actor, onProgress]: Parameters<RemoteStage['play']>
  ): Promise<Rollouts> {
    const { client, stage } = this;
    const start = performance.now();
    const number = ++this.rounds / ROUNDS_PER_SPACE;
    if (Number.isInteger(number) && number >= 2) await client.blobs.store.remove(client.space(number - 2));
    client.workers.needsSamplers = actor !== 'expert' && !this.runSamples;

    let finished = 0;
    const playOne = async (part: Assignment[]): Promise<Messages['played']> => {
      const played = await client.ask('rollouts', { assignments: part, actor }, { space: this.space(), stage, weights });
      if (played.episodes.length !== part.length)
        throw new RecipeError(`a worker gave ${played.episodes.length} episodes for ${part.length}`);
      onProgress?.((finished += part.length));
      return { ...played, episodes: played.episodes.map((episode, index) => ({ ...episode, task: part[index]!.task })) };
    };
    const parts = await Promise.all((await rolloutBatches(assignments, client.options.episodes_per_job)).map(playOne));
    for (const part of parts) addTokens(this.tokens, part.tokens);
    for (const [topic, message] of parts.flatMap(({ warnings }) => warnings)) this.trainer.warn(topic, message);

    // The wall time is split as the workers' own was.
    const [wall, sampling] = [secondsSince(start), sumBy(parts, 'samplingSeconds')];
    const samplingSeconds = (wall * sampling) / (sampling + sumBy(parts, 'envSeconds') || 1);
    return {
      episodes: parts.flatMap(({ episodes }) => episodes),
      retries: sumBy(parts, 'retries'),
      samplingSeconds,
      envSeconds: wall - samplingSeconds,
      byArrival: parts.some(({ byArrival }) => byArrival),
    };
  }

  /** Answers the rollout workers' prompts with the run's own sampler. */
  async serveSamples(): Promise<void> {
    const { client, local } = this;
    const { config, slots } = this.trainer;
    const turn = limiter(1);
    const policy: Policy = { ...local, generate: (requests, settings) => turn(() => local.generate(requests, settings)) };
    const options = { name: 'the run', concurrency: config.sampler.plugin === 'local' ? 2 : RELAYED, timeout: 30 };
    const consumer = consume(client.redis, queueName('samples', client.workers.id), options, async ({ input, space, weights }) => {
      const mayDiffer = config.grpo.async_grpo.enabled;
      if (weights !== this.label() && !mayDiffer) throw new RecipeError('the weights have changed since these prompts were sent');
      const question = checked('samples', await client.blobs.receive(input));
      const answer = await answerSamples(question, (requests, settings) => slots.sampler.generate(policy, requests, settings));
      return { weights, output: await client.blobs.send(space, { ...answer, tokens: { requested: 0, computed: 0 } }) };
    });
    client.atClose(async () => {
      await briefly(consumer.close(true));
      await briefly(client.redis.del(['events', 'meta', 'id', 'marker', 'completed', 'failed'].map((name) => consumer.toKey(name))));
    });
    await consumer.waitUntilReady();
  }

  private space(): string {
    return this.client.space(Math.floor(this.rounds / ROUNDS_PER_SPACE));
  }

  private label(): string {
    return `update-${this.updates}`;
  }

  /** Sends the weights, unless they are there. Older ones leave the store once nothing uses them. */
  private async withWeights<T>(work: (key: string) => Promise<T>): Promise<T> {
    const { blobs } = this.client;
    const key = await this.sending(async () => {
      const key = await (this.current ??= withScratch(async (dir) => {
        await this.local.sync.exportWeights(join(dir, 'weights.safetensors'));
        return blobs.sendFile(this.client.space('weights'), join(dir, 'weights.safetensors'));
      }));
      this.sent.add(key);
      this.inUse.push(key);
      for (const old of this.sent) if (!this.inUse.includes(old) && this.sent.delete(old)) await blobs.store.remove(old);
      return key;
    });
    return work(key).finally(() => this.inUse.splice(this.inUse.indexOf(key), 1));
  }

  private compute(question: Messages['gradients']): Promise<GradientResult> {
    return this.withWeights((weights) => this.computeWith(weights, question));
  }

  /** The shards follow from the batch and the config, and are summed in their order, whichever worker answers first. */
  private async computeWith(weights: string, { sequences, ...rest }: Messages['gradients']): Promise<GradientResult> {
    const { client, stage } = this;
    const job = { space: this.space(), stage, weights };
    const shards = shares<TrainSequence>(sequences, client.options.gradient_shards, ({ sample }) => sample).filter(
      (shard) => shard.length > 0,
    );
    const answers = await Promise.all(
      shards.map((shard) => client.ask('gradients', { ...rest, sequences: shard.map((at) => sequences[at]!) }, job)),
    );
    const results = new Array<GradientResult['sequences'][number]>(sequences.length);
    for (const [index, answer] of answers.entries()) {
      if (answer.sequences.length !== shards[index]!.length || (!rest.logprobsOf && !answer.gradient))
        throw new RecipeError('a worker left out part of its shard');
      answer.sequences.forEach((result, at) => (results[shards[index]![at]!] = result));
      addTokens(this.tokens, answer.tokens);
      if (rest.logprobsOf) continue;
      await withScratch(async (dir) =>
        this.local.sync.addGradient(await client.blobs.receiveFile(answer.gradient!, join(dir, 'gradient'))),
      );
    }
    await Promise.all(answers.map(({ gradient }) => gradient && client.blobs.store.remove(gradient)));
    return { loss: sumBy(answers, 'loss'), sequences: results };
  }
}

export async function remoteStage(client: QueueClient, stage: LoadedStage): Promise<Pick<Trainer, 'policy' | 'play'>> {
  const { trainer } = stage;
  const { jobs } = client.options;
  await client.attach(stage);
  const runSamples = !jobs.includes('rollouts') || !jobs.includes('samples') || trainer.config.sampler.plugin !== 'local';
  const key = await client.blobs.send(client.space('stage'), await describe(client, stage, runSamples));
  const remote = new RemoteStage(client, trainer, key, runSamples);
  if (!jobs.includes('rollouts')) return { policy: remote.policy() };
  if (runSamples) await remote.serveSamples();
  return { policy: remote.policy(), play: (...args) => remote.play(...args) };
}
