// Finds, without weights, the tasks that would end a run once their step came: a prompt that is too long, an image that does not
// decode, a demonstration that does not parse. It opens every task, so it is for envs whose reset only reads (`Env.offline`).
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import chunk from 'lodash/chunk.js';
import groupBy from 'lodash/groupBy.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { decoded } from '../chat/image.js';
import type { ChatFormat } from '../chat/types.js';
import { CheckError, InputError, RecipeError } from '../errors.js';
import type { Agent, Env } from '../plugin/slots.js';
import { LiveEpisode } from './episode.js';
import { PromptBuilder } from './prompts.js';
import { demonstrate } from './rollouts.js';
import type { Trainer } from './trainer.js';
import type { Task } from './types.js';

export interface TaskCheck {
  readonly config: RecipeConfig;
  readonly env: Env;
  readonly agent: Agent;
  readonly chat: ChatFormat;
  /** The model's, in tokens. */
  readonly contextLength: number;
  /** True follows the env's expert through every turn. False looks at the first prompt, since later ones depend on the policy. */
  readonly demonstrates: boolean;
  readonly signal: AbortSignal;
  readonly onProgress?: (checked: number) => void;
}

/** Open at once: enough to keep the image decoder's threads busy. */
const BATCH = 16;
/** A longer list goes to a file, and the error shows `EXAMPLES` for each remedy. */
const MOST_LINES = 100;
const EXAMPLES = 5;
/** In a fault's line, it parts the finding from the remedy. */
const REMEDY = '\t';

/** Throws what playing the task would. */
async function walk(trainer: Trainer, episode: LiveEpisode, demonstrates: boolean): Promise<void> {
  // One for each task, since a builder keeps every prompt that it has made.
  const builder = new PromptBuilder(trainer, trainer.config.policy.generation.max_new_tokens);
  const seen = new Set<string>();
  await episode.reset();
  while (episode.ending === undefined) {
    const prompt = await builder.build(episode.assignment.task, episode.observation, episode.turns);
    for (const { patches } of prompt.images) {
      const image = patches.source?.image;
      if (!image || seen.has(image.hash)) continue;
      seen.add(image.hash);
      await decoded(image);
    }
    if (!demonstrates) return;
    const reply = await demonstrate(trainer, episode, prompt, builder);
    if (reply) await episode.advance(prompt, reply);
  }
  if (episode.ending === 'env_error') throw new InputError(episode.result().error);
}

async function faultOf(trainer: Trainer, task: Task, demonstrates: boolean): Promise<string[]> {
  const episode = new LiveEpisode(trainer, { task, group: 0, rollout: 0, key: [] });
  try {
    await walk(trainer, episode, demonstrates);
    return [];
  } catch (error) {
    if (!(error instanceof RecipeError) || error instanceof CheckError) throw error;
    const place = task.place ?? task.id;
    const own = [`${place}  `, `task ${place} `].find((prefix) => error.message.startsWith(prefix)) ?? '';
    const [finding, ...remedy] = error.message.slice(own.length).split('\n  ');
    const turn = episode.turns.length > 0 ? `after ${episode.turns.length} of its turns: ` : '';
    // Control characters come from the user's file or a decoder, and would break the line.
    return [[`${place}  ${turn}${finding}`, remedy.join('; ')].map((part) => part.replace(/\p{Cc}+/gu, ' ').trim()).join(REMEDY).trim()];
  } finally {
    await episode.close();
  }
}

/** One line for each bad task, in their order: its place, what is wrong, and after a tab the remedy. */
export async function taskFaults(check: TaskCheck, tasks: readonly Task[]): Promise<string[]> {
  const { config, env, agent, chat, contextLength, demonstrates, signal, onProgress } = check;
  // All that an episode reads of a trainer until the policy is asked to reply.
  const parts = { config, signal, slots: { env, agent, corruption: [] }, policy: { chat, contextLength }, warn: (): void => {} };
  const trainer = parts as unknown as Trainer;
  const faults: string[] = [];
  let checked = 0;
  for (const batch of chunk(tasks, Math.min(BATCH, env.maxParallel))) {
    // An env that never waits would otherwise starve signals.
    await setImmediate();
    signal.throwIfAborted();
    faults.push(...(await Promise.all(batch.map((task) => faultOf(trainer, task, demonstrates)))).flat());
    onProgress?.((checked += batch.length));
  }
  signal.throwIfAborted();
  return faults;
}

/** One error for the lines of `taskFaults`, with each remedy said once. A row that several stages read is listed once. */
export function taskFaultsError(faults: readonly string[]): InputError {
  const lines = [...new Set(faults)];
  const isLong = lines.length > MOST_LINES;
  const kinds = Object.entries(groupBy(lines, (line) => line.split(REMEDY)[1] ?? '')).slice(0, MOST_LINES / (isLong ? EXAMPLES : 1));
  const shown = kinds.flatMap(([remedy, members]) => [
    ...members.slice(0, isLong ? EXAMPLES : undefined).map((line) => line.split(REMEDY)[0]!),
    ...(isLong && members.length > EXAMPLES ? [`… and ${(members.length - EXAMPLES).toLocaleString('en-US')} more`] : []),
    ...(remedy === '' ? [] : [`  ${remedy}`]),
  ]);
  if (isLong) {
    const file = join(mkdtempSync(join(tmpdir(), 'recipe-bad-tasks-')), 'tasks.txt');
    writeFileSync(file, `${lines.join('\n')}\n`);
    shown.push(`all of them are listed in ${file}`);
  }
  const count = lines.length === 1 ? '1 task' : `${lines.length.toLocaleString('en-US')} tasks`;
  return new InputError([`${count} cannot be used:`, ...shown].join('\n'));
}
