// Plays and scores held-out tasks. figures.ts makes the figures from their outcomes.
import range from 'lodash/range.js';
import type { Task } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';
import { testConditions } from './corruptions.js';
import { reportReplies } from './diagnostics.js';
import { assign } from './episode.js';
import type { Outcome } from './figures.js';
import { generationSettings } from './generation.js';
import { isScored, scoreEpisodes } from './rewards.js';
import { play } from './rollouts.js';
import { againstTeacher, type MeasuredEpisode } from './teacher.js';

/** When an evaluation took place: before training, after it, or after that many of the stage's steps. */
export type EvaluationPoint = 'before' | 'after' | number;

/** Plays each task under each test condition. No stage or step keys the randomness, so two evaluations differ only in the weights. */
export async function evaluate(
  trainer: Trainer,
  tasks: readonly Task[],
  point: EvaluationPoint = 'before',
  onProgress?: (finished: number) => void,
): Promise<readonly MeasuredEpisode[]> {
  const { config, stage } = trainer;
  const round = `${stage}/eval-${typeof point === 'number' ? `step-${point}` : point}`;
  const assignments = tasks.flatMap((task, group) =>
    range(config.grpo.val_num_generations_per_prompt).flatMap((rollout) => {
      const key = [config.seed, 'evaluation', task.id, rollout];
      return testConditions(config).map((corruptions) => assign(round, { task, group, rollout, key, corruptions }));
    }),
  );
  const rollouts = await play(trainer, assignments, generationSettings(config, 'evaluation'), onProgress);
  const episodes = await scoreEpisodes(trainer, rollouts.episodes);
  reportReplies(trainer, episodes, 'evaluation');
  return againstTeacher(trainer, episodes);
}

export function outcomeOf(episode: MeasuredEpisode): Outcome {
  const { task, rollout, corruptions, ending, turns, teacher } = episode;
  const score = isScored(episode) ? episode.score : undefined;
  const { id, template, tags = {} } = task;
  const result = { ending, turns: turns.length, success: score?.success ?? null, reward: score?.value ?? null, terms: score?.terms };
  return { task: id, template, tags, rollout, ...(corruptions && { corruptions }), ...result, ...(teacher && { teacher }) };
}
