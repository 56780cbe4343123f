import { setImmediate } from 'node:timers/promises';
import { InputError, RecipeError } from '../base/errors.js';
import type { Prompt } from '../model/chat/messages.js';
import type { Completion, GenerationSettings } from '../model/policy/policy.js';
import type { Episode } from '../plugin/domain.js';
import { isReply } from '../plugin/return-values.js';
import type { Actor, Assignment, Rollouts, Trainer } from '../plugin/trainer.js';
import { LiveEpisode } from './episode.js';
import { secondsSince } from './generation.js';
import { PromptBuilder } from './prompts.js';
import { ScreenCheck } from './screen-check.js';

/** Bounds the open sessions and screenshots of an env that sets no limit of its own. */
const MAX_BATCH = 512;
/** One crash can spoil a whole wave, so each retry cuts what is left into at least this many, and the last plays episodes alone. */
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
  const requests = all.filter(({ prompt }) => builder.hasRoom(prompt));
  const maxNewTokens = Math.min(settings.maxNewTokens, builder.limit - Math.min(...prompts.map((prompt) => prompt.tokens.length)));
  const replies = requests.length > 0 ? await slots.sampler.generate(policy, requests, { ...settings, maxNewTokens }) : [];
  let next = 0;
  return prompts.map((prompt, index) => {
    if (!builder.hasRoom(prompt)) return builder.noReply(live[index]!.assignment.task, prompt);
    const [reply, room] = [replies[next++]!, builder.limit - prompt.tokens.length];
    if (reply.tokens.length <= room) return reply;
    const tokens = reply.tokens.slice(0, room);
    return { tokens, logprobs: reply.logprobs.slice(0, room), text: policy.chat.decode(tokens), finish: 'length' };
  });
}

/** The expert's action as a reply, in the chat template's words. It is then parsed like any other, so the env gets what the text says. */
export async function demonstrate(
  trainer: Trainer,
  episode: LiveEpisode,
  prompt: Prompt,
  builder: PromptBuilder,
): Promise<Completion | undefined> {
  const action = await episode.expertAction();
  if (action === undefined) return undefined;
  const { agent } = trainer.slots;
  const { task } = episode.assignment;
  const format = trainer.policy.chat.replyTo!(prompt);
  const isGiven = typeof action === 'string' || isReply(action);
  const reply = isGiven ? action : ({ role: 'assistant', content: agent.format(action, episode.observation, format) } as const);
  const { tokens, text, omitsReasoning } = format.teach(reply);
  if (omitsReasoning) {
    const finding = `the chat template of ${trainer.config.policy.model_name} has no place for a reply's reasoning, so it is not taught`;
    trainer.warn('reasoning', `${finding}, first in ${task.place ?? task.id}\n  to teach it, write it into the reply's content`);
  }
  if (!episode.read(prompt, text)) {
    if (isGiven) {
      const finding = `has a reply that agent ${trainer.config.agent.plugin} cannot parse: ${JSON.stringify(text)}`;
      throw new InputError(`${task.place ?? task.id}  ${finding}\n  write it as that agent asks, or give the turn an action instead`);
    }
    throw new RecipeError(`agent ${trainer.config.agent.plugin} cannot parse its own demonstration: ${JSON.stringify(text)}`);
  }
  const length = prompt.tokens.length + tokens.length;
  if (length > builder.limit) builder.refuse(task, `a demonstration of ${length} tokens`);
  return { tokens, logprobs: [], text, finish: 'end' };
}

/** Plays a wave in lockstep, so what the sampler sees together never depends on which env answered first. Gives the sampler's seconds. */
async function playBatch(trainer: Trainer, wave: readonly LiveEpisode[], player: Actor): Promise<number> {
  const builder = new PromptBuilder(trainer, player === 'expert' ? trainer.config.policy.generation.max_new_tokens : player.maxNewTokens);
  let samplingSeconds = 0;
  try {
    await together(wave.map((episode) => episode.reset()));
    for (let live = wave.filter(isLive); live.length > 0; live = live.filter(isLive)) {
      // An env that never waits would otherwise starve signals and the backend's replies.
      await setImmediate();
      trainer.signal.throwIfAborted();
      const prompts = await together(live.map(({ assignment, observation, turns }) => builder.build(assignment.task, observation, turns)));
      let replies: (Completion | undefined)[];
      if (player === 'expert') {
        replies = await together(live.map((episode, index) => demonstrate(trainer, episode, prompts[index]!, builder)));
      } else {
        const start = performance.now();
        replies = await sample(trainer, live, prompts, player, builder);
        samplingSeconds += secondsSince(start);
      }
      await together(live.map(async (episode, index) => isLive(episode) && episode.advance(prompts[index]!, replies[index]!)));
    }
  } finally {
    await Promise.all(wave.map((episode) => episode.close()));
  }
  // A resumed run starts with an empty cache, and must get the same numbers.
  if (player !== 'expert') await trainer.policy.clearCache?.();
  return samplingSeconds;
}

function isLive(episode: LiveEpisode): boolean {
  return episode.ending === undefined;
}

/** Waves of at most `size`, cut between groups where a group fits, since a group shares its first prompt. */
export function rolloutBatches(assignments: readonly Assignment[], size: number): Assignment[][] {
  const waves: Assignment[][] = [];
  for (let start = 0; start < assignments.length; ) {
    const full = Math.min(start + size, assignments.length);
    let end = full;
    while (end > start && assignments[end]?.group === assignments[end - 1]!.group) end--;
    if (end === start) end = full;
    waves.push(assignments.slice(start, end));
    start = end;
  }
  return waves;
}

/** Plays every assignment to a named ending. One that ends in `env_error` is played again from its start, with the same randomness. */
export async function play(
  trainer: Trainer,
  assignments: readonly Assignment[],
  player: Actor,
  onProgress?: (finished: number) => void,
): Promise<Rollouts> {
  if (trainer.play) return trainer.play(assignments, player, onProgress);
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
    let spoilt = 0;
    for (const members of rolloutBatches(pending, Math.min(trainer.slots.env.maxParallel, attempt > 0 ? retrySize : MAX_BATCH))) {
      // An env that is dead would otherwise use up its time limit on every episode.
      if (attempt > 0 && spoilt === RETRY_BATCHES) break;
      if (attempt > 0) retries += members.length;
      trainer.signal.throwIfAborted();
      const screens = watchesScreens ? new ScreenCheck(trainer.slots.env) : undefined;
      const wave = members.map((assignment) => new LiveEpisode(trainer, assignment, screens));
      samplingSeconds += await playBatch(trainer, wave, player);
      const frozen = screens?.frozen();
      if (frozen) for (const episode of wave) episode.invalidate(frozen);
      for (const episode of wave) episodes.set(episode.assignment, episode.result());
      spoilt = wave.every(({ ending }) => ending === 'env_error') ? spoilt + 1 : 0;
      onProgress?.(episodes.size);
    }
    pending = pending.filter((assignment) => episodes.get(assignment)!.ending === 'env_error');
  }
  trainer.signal.throwIfAborted();
  const inOrder = assignments.map((assignment) => episodes.get(assignment)!);
  return { episodes: inOrder, retries, samplingSeconds, envSeconds: secondsSince(start) - samplingSeconds };
}
