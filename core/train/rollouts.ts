// Plays episodes to their endings. They are played in rollout batches: all episodes of a batch take each turn together, so the sampler
// gets their prompts in one call. An episode whose env failed is played again.
import { setImmediate } from 'node:timers/promises';
import { secondsSince } from '../base/deadline.js';
import type { Prompt } from '../model/chat/messages.js';
import type { Completion, GenerationSettings } from '../model/policy/policy.js';
import type { Episode } from '../plugin/domain.js';
import type { Actor, Assignment, Rollouts, Trainer } from '../plugin/trainer.js';
import { demonstrate } from './demonstrations.js';
import { LiveEpisode } from './episode.js';
import { PromptBuilder } from './prompts.js';
import { ScreenCheck } from './screen-check.js';

/** Bounds the open sessions and screenshots of an env that sets no limit of its own. */
const MAX_BATCH = 512;
/** One crash can spoil a whole batch, so each retry cuts what is left into at least this many, and the last plays episodes alone. */
const RETRY_BATCHES = 8;

/** Like `Promise.all`, but a failure waits for the rest, so no session is still being opened when all are closed. */
async function together<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

async function sample(
  { policy, slots }: Trainer,
  live: readonly LiveEpisode[],
  prompts: readonly Prompt[],
  settings: GenerationSettings,
  builder: PromptBuilder,
): Promise<Completion[]> {
  const all = live.map(({ random, mayGoOn }, index) => ({ prompt: prompts[index]!, random, continues: mayGoOn }));
  const requests = all.filter(({ prompt }) => builder.roomAfter(prompt) > 0);
  const maxNewTokens = Math.min(settings.maxNewTokens, Math.max(...prompts.map((prompt) => builder.roomAfter(prompt))));
  const replies = requests.length > 0 ? await slots.sampler.generate(policy, requests, { ...settings, maxNewTokens }) : [];
  let next = 0;
  return prompts.map((prompt, index) => {
    const room = builder.roomAfter(prompt);
    if (room < 1) return builder.noReply(live[index]!.assignment.task, prompt);
    const reply = replies[next++]!;
    if (reply.tokens.length <= room) return reply;
    const tokens = reply.tokens.slice(0, room);
    return { tokens, logprobs: reply.logprobs.slice(0, room), text: policy.chat.decode(tokens), finish: 'length' };
  });
}

/** In lockstep, so what the sampler sees together never depends on which env answered first. Gives the sampler's seconds. */
async function playBatch(trainer: Trainer, batch: readonly LiveEpisode[], actor: Actor): Promise<number> {
  const builder = new PromptBuilder(trainer, actor === 'expert' ? undefined : actor.maxNewTokens);
  let samplingSeconds = 0;
  try {
    await together(batch.map((episode) => episode.reset()));
    for (let live = batch.filter(isLive); live.length > 0; live = live.filter(isLive)) {
      // An env that never waits would otherwise starve signals and the backend's replies.
      await setImmediate();
      trainer.signal.throwIfAborted();
      const prompts = await together(live.map(({ assignment, observation, turns }) => builder.build(assignment.task, observation, turns)));
      const start = performance.now();
      const replies = await (actor === 'expert'
        ? together(live.map((episode, index) => demonstrate(trainer, episode, prompts[index]!, builder)))
        : sample(trainer, live, prompts, actor, builder));
      if (actor !== 'expert') samplingSeconds += secondsSince(start);
      await together(live.map(async (episode, index) => isLive(episode) && episode.advance(prompts[index]!, replies[index]!)));
    }
  } finally {
    await Promise.all(batch.map((episode) => episode.close()));
  }
  // A resumed run starts with an empty cache, and must get the same numbers.
  if (actor !== 'expert') await trainer.policy.clearCache?.();
  return samplingSeconds;
}

function isLive(episode: LiveEpisode): boolean {
  return episode.ending === undefined;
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

/** Plays every assignment to a named ending. One that ends in `env_error` is played again from its start, with the same randomness. */
export async function play(
  trainer: Trainer,
  assignments: readonly Assignment[],
  actor: Actor,
  onProgress?: (finished: number) => void,
): Promise<Rollouts> {
  if (trainer.play) return trainer.play(assignments, actor, onProgress);
  const start = performance.now();
  const episodes = new Map<Assignment, Episode>();
  let samplingSeconds = 0;
  let retries = 0;
  let pending = assignments;
  const attempts = trainer.config.grpo.env_attempts;
  // A recorded screen may be blank, or still, with nothing broken.
  const watchesScreens = trainer.config.grpo.check_screens && !trainer.slots.env.offline;
  for (let attempt = 0; attempt < attempts; attempt++) {
    const retrySize = attempt === attempts - 1 ? 1 : Math.ceil(pending.length / RETRY_BATCHES);
    let failedInARow = 0;
    for (const members of rolloutBatches(pending, Math.min(trainer.slots.env.maxParallel, attempt > 0 ? retrySize : MAX_BATCH))) {
      // An env that is dead would otherwise use up its time limit on every episode.
      if (attempt > 0 && failedInARow === RETRY_BATCHES) break;
      if (attempt > 0) retries += members.length;
      trainer.signal.throwIfAborted();
      const screens = watchesScreens ? new ScreenCheck(trainer.slots.env) : undefined;
      const batch = members.map((assignment) => new LiveEpisode(trainer, assignment, screens));
      samplingSeconds += await playBatch(trainer, batch, actor);
      const frozen = screens?.frozen();
      if (frozen) for (const episode of batch) episode.invalidate(frozen);
      for (const episode of batch) episodes.set(episode.assignment, episode.result());
      failedInARow = batch.every(({ ending }) => ending === 'env_error') ? failedInARow + 1 : 0;
      onProgress?.(episodes.size);
    }
    pending = pending.filter((assignment) => episodes.get(assignment)!.ending === 'env_error');
  }
  trainer.signal.throwIfAborted();
  const inOrder = assignments.map((assignment) => episodes.get(assignment)!);
  return { episodes: inOrder, retries, samplingSeconds, envSeconds: secondsSince(start) - samplingSeconds };
}
