// Finds, without weights, the tasks that would end a run once their step came: a prompt that is too long, an image that does not
// decode, a demonstration that does not parse. It opens every task, so it is for envs whose reset only reads (`Env.offline`), or
// that know an episode's first observation without one (`Env.firstObservation`).
import { setImmediate } from 'node:timers/promises';
import chunk from 'lodash/chunk.js';
import { CheckError, InputError, RecipeError } from '../base/errors.js';
import { decoded } from '../model/images/image.js';
import type { Task } from '../plugin/domain.js';
import type { Env, EnvSession } from '../plugin/slots.js';
import type { EpisodeContext } from '../plugin/trainer.js';
import { faultLine } from './bad-tasks.js';
import { demonstrate } from './demonstrations.js';
import { assign, LiveEpisode } from './episode.js';
import { PromptBuilder } from './prompts.js';

type Parts = Pick<EpisodeContext, 'config' | 'signal'> & Pick<EpisodeContext['slots'], 'env' | 'agent'> & EpisodeContext['policy'];

export interface TaskCheck extends Parts {
  /** True follows the env's expert through every turn. False looks at the first prompt, since later ones depend on the policy. */
  readonly demonstrates: boolean;
  readonly onProgress?: (checked: number) => void;
  readonly onFault?: (task: Task) => void;
}

/** Open at once: enough to keep the image decoder's threads busy. */
const BATCH = 16;

/** Throws what playing the task would. */
async function walk(context: EpisodeContext, episode: LiveEpisode, demonstrates: boolean): Promise<void> {
  // One for each task, since a builder keeps every prompt that it has made.
  const builder = new PromptBuilder(context);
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
    const reply = await demonstrate(context, episode, prompt, builder);
    if (reply) await episode.advance(prompt, reply);
  }
  if (episode.ending === 'env_error') throw new InputError(episode.result().error);
}

async function faultOf(context: EpisodeContext, task: Task, demonstrates: boolean): Promise<string[]> {
  const episode = new LiveEpisode(context, assign('check', { task, group: 0, rollout: 0, key: [] }));
  try {
    await walk(context, episode, demonstrates);
    return [];
  } catch (error) {
    if (!(error instanceof RecipeError) || error instanceof CheckError) throw error;
    const place = task.place ?? task.id;
    const own = [`${place}  `, `task ${place} `].find((prefix) => error.message.startsWith(prefix)) ?? '';
    const turn = episode.turns.length > 0 ? `after ${episode.turns.length} of its turns: ` : '';
    return [faultLine(`${place}  ${turn}${error.message.slice(own.length)}`)];
  } finally {
    await episode.close();
  }
}

/** The env as far as it can be known without a reset. */
function firstTurnOf(env: Env): Env {
  const never = (): Promise<never> => Promise.reject(new Error('a first observation cannot be played'));
  const reset = async (task: Task): Promise<EnvSession> => ({ first: env.firstObservation!(task), step: never, verdict: never });
  return Object.assign(Object.create(env) as Env, { maxParallel: Infinity, reset });
}

/** One line for each bad task, in their order: its place, what is wrong, and after a tab the remedy. */
export async function taskFaults(check: TaskCheck, tasks: readonly Task[]): Promise<string[]> {
  const { config, agent, chat, contextLength, signal, onProgress } = check;
  const isFirstOnly = !check.env.offline && check.env.firstObservation !== undefined;
  const [env, demonstrates] = isFirstOnly ? [firstTurnOf(check.env), false] : [check.env, check.demonstrates];
  const context = { config, signal, slots: { env, agent, corruption: [] }, policy: { chat, contextLength }, warn: (): void => {} };
  const faults: string[] = [];
  let checked = 0;
  for (const batch of chunk(tasks, Math.min(BATCH, env.maxParallel))) {
    // An env that never waits would otherwise starve signals.
    await setImmediate();
    signal.throwIfAborted();
    const found = await Promise.all(batch.map((task) => faultOf(context, task, demonstrates)));
    for (const task of batch.filter((_, index) => found[index]!.length > 0)) check.onFault?.(task);
    faults.push(...found.flat());
    onProgress?.((checked += batch.length));
  }
  signal.throwIfAborted();
  // What is wrong with every task in the same words is wrong with the recipe.
  const findings = new Set(faults.map((line) => line.slice(line.indexOf('  ') + 2)));
  if (faults.length > BATCH && faults.length === tasks.length && findings.size === 1) {
    throw new InputError(`none of the ${tasks.length} tasks can be used: ${[...findings][0]!.replace('\t', '\n  ')}`);
  }
  return faults;
}
