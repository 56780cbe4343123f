// Plays episodes to their endings, a rollout batch at a time. They get their replies through a `TurnQueue`, which decides whether they
// wait for each other. An episode whose env failed is played again.
import { secondsSince } from '../base/deadline.js';
import type { Completion, GenerationSettings } from '../model/policy/policy.js';
import type { Episode } from '../plugin/domain.js';
import type { Actor, Assignment, Rollouts, Trainer } from '../plugin/trainer.js';
import { demonstrate } from './demonstrations.js';
import { LiveEpisode } from './episode.js';
import { PromptBuilder } from './prompts.js';
import { ScreenCheck } from './screen-check.js';
import { TurnQueue, type AskedTurn, type Replier } from './turn-queue.js';

/** Bounds the open sessions and screenshots of an env that sets no limit of its own. */
const MAX_BATCH = 512;
/** One crash can spoil a whole batch, so each retry cuts what is left into at least this many, and the last plays episodes alone. */
const RETRY_BATCHES = 8;

type Progress = (finished: number) => void;

async function sample(
  { policy, slots }: Trainer,
  turns: readonly AskedTurn[],
  settings: GenerationSettings,
  builder: PromptBuilder,
): Promise<Completion[]> {
  const prompts = turns.map(({ prompt }) => prompt);
  const all = turns.map(({ prompt, episode }) => ({ prompt, random: episode.random, continues: episode.mayGoOn, isOver: episode.isOver }));
  const requests = all.filter(({ prompt }) => builder.roomAfter(prompt) > 0);
  const maxNewTokens = Math.min(settings.maxNewTokens, Math.max(...prompts.map((prompt) => builder.roomAfter(prompt))));
  const replies = requests.length > 0 ? await slots.sampler.generate(policy, requests, { ...settings, maxNewTokens }) : [];
  let next = 0;
  return prompts.map((prompt, index) => {
    const room = builder.roomAfter(prompt);
    if (room < 1) return builder.noReply(turns[index]!.episode.assignment.task, prompt);
    const reply = replies[next++]!;
    if (reply.tokens.length <= room) return reply;
    const tokens = reply.tokens.slice(0, room);
    return { tokens, logprobs: reply.logprobs.slice(0, room), text: policy.chat.decode(tokens), finish: 'length' };
  });
}

function builderFor(trainer: Trainer, actor: Actor): PromptBuilder {
  return new PromptBuilder(trainer, actor === 'expert' ? undefined : actor.maxNewTokens);
}

function replierFor(trainer: Trainer, actor: Actor): Replier {
  const builder = builderFor(trainer, actor);
  if (actor !== 'expert') return { concurrent: trainer.slots.sampler.concurrent, reply: (turns) => sample(trainer, turns, actor, builder) };
  return {
    concurrent: true,
    async reply(turns) {
      // A failure waits for the rest, so that no session is in use when all are closed.
      const replies = turns.map(({ episode, prompt }) => demonstrate(trainer, episode, prompt, builder));
      await Promise.allSettled(replies);
      return Promise.all(replies);
    },
  };
}

/** It never throws: a failure is the queue's. */
async function playEpisode(episode: LiveEpisode, builder: PromptBuilder, queue: TurnQueue): Promise<void> {
  queue.join(episode);
  try {
    await episode.reset();
    while (!episode.isOver()) {
      const prompt = await builder.build(episode.assignment.task, episode.observation, episode.turns);
      const reply = await queue.ask({ episode, prompt });
      if (!reply) break;
      await episode.advance(prompt, reply);
    }
  } catch (error) {
    queue.fail(error);
  }
  await episode.close();
  queue.leave(episode);
}

/** Plays rollout batches with at most `size` episodes open. By arrival, those of the next batch begin as places fall free. */
async function playBatches(
  trainer: Trainer,
  batches: readonly (readonly Assignment[])[],
  { actor, queue, size }: { readonly actor: Actor; readonly queue: TurnQueue; readonly size: number },
  onPlayed: (batch: readonly LiveEpisode[]) => void,
): Promise<void> {
  const { config, slots, policy, signal } = trainer;
  // A recorded screen may be blank, or still, with nothing broken.
  const watchesScreens = config.grpo.check_screens && !slots.env.offline;
  // A resumed run starts with an empty cache, and must get the same numbers.
  const clearCache = async (): Promise<void> => (actor === 'expert' ? undefined : policy.clearCache?.());
  const ending: Promise<void>[] = [];
  for (const members of batches) {
    while (queue.size > 0 && !queue.byArrival) await queue.nextLeaving();
    if (queue.failure || signal.aborted) break;
    if (ending.length > 0 && queue.size === 0) await ending.at(-1)!.then(clearCache);
    const [builder, screens] = [builderFor(trainer, actor), watchesScreens ? new ScreenCheck(slots.env) : undefined];
    const batch = members.map((assignment) => new LiveEpisode(trainer, assignment, screens));
    const playing: Promise<void>[] = [];
    for (const episode of batch) {
      while (queue.size >= size) await queue.nextLeaving();
      if (!queue.failure) playing.push(playEpisode(episode, builder, queue));
    }
    const end = (): void => {
      const frozen = screens?.frozen();
      if (frozen) for (const episode of batch) episode.invalidate(frozen);
      if (!queue.failure) onPlayed(batch);
    };
    ending.push(Promise.all(playing).then(end).catch((error: unknown) => queue.fail(error)));
  }
  await Promise.all(ending);
  if (queue.failure) throw queue.failure.error;
  signal.throwIfAborted();
  await clearCache();
}

/** Batches of at most `size`, cut between groups where a group fits, since a group shares its first prompt. */
export function rolloutBatches(assignments: readonly Assignment[], size: number): Assignment[][] {
  const batches: Assignment[][] = [];
  for (let start = 0; start < assignments.length; ) {
    const full = Math.min(start + size, assignments.length);
    let end = full;
    while (end > start && assignments[end]?.group === assignments[end - 1]!.group) end--;
    if (end === start) end = full;
    batches.push(assignments.slice(start, end));
    start = end;
  }
  return batches;
}

/** One that ends in `env_error` is played again from its start, with the same randomness. */
async function playHere(trainer: Trainer, assignments: readonly Assignment[], actor: Actor, onProgress?: Progress): Promise<Rollouts> {
  const start = performance.now();
  const attempts = trainer.config.grpo.env_attempts;
  const queue = new TurnQueue(trainer, replierFor(trainer, actor));
  const episodes = new Map<Assignment, Episode>();
  const hasFailed = (assignment: Assignment): boolean => episodes.get(assignment)!.ending === 'env_error';
  const playAll = (batches: readonly Assignment[][], size: number): Promise<void> =>
    playBatches(trainer, batches, { actor, queue, size }, (batch) => {
      for (const episode of batch) episodes.set(episode.assignment, episode.result());
      onProgress?.(episodes.size);
    });

  const size = Math.min(trainer.slots.env.maxParallel, MAX_BATCH);
  await playAll(rolloutBatches(assignments, size), size);
  let retries = 0;
  for (let attempt = 2; attempt <= attempts; attempt++) {
    const failed = assignments.filter(hasFailed);
    let failedInARow = 0;
    const apart = attempt === attempts ? 1 : Math.min(size, Math.ceil(failed.length / RETRY_BATCHES));
    for (const batch of rolloutBatches(failed, trainer.slots.env.isolated ? size : apart)) {
      // An env that is dead would otherwise use up its time limit on every episode.
      if (failedInARow === RETRY_BATCHES) break;
      retries += batch.length;
      await playAll([batch], batch.length);
      failedInARow = batch.every(hasFailed) ? failedInARow + 1 : 0;
    }
  }
  const samplingSeconds = actor === 'expert' ? 0 : queue.busySeconds;
  return {
    episodes: assignments.map((assignment) => episodes.get(assignment)!),
    retries,
    samplingSeconds,
    envSeconds: secondsSince(start) - samplingSeconds,
    byArrival: queue.byArrival && actor !== 'expert',
  };
}

/** Plays every assignment to a named ending, in this process or through the trainer's executor. */
export async function play(trainer: Trainer, assignments: readonly Assignment[], actor: Actor, onProgress?: Progress): Promise<Rollouts> {
  const rollouts = await (trainer.play ? trainer.play(assignments, actor, onProgress) : playHere(trainer, assignments, actor, onProgress));
  if (rollouts.byArrival) trainer.note?.('prompts are batched as they arrive, so rounding varies and the run will not repeat exactly');
  return rollouts;
}
