// Gathers the episodes of a training step: draws its tasks, plays and scores them, and hands them through the `batch` plugins.
import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { Random } from '../base/random.js';
import type { Episode, ScoredEpisode, Task } from '../plugin/domain.js';
import type { Rollouts, Trainer } from '../plugin/trainer.js';
import { trainingCondition } from './corruptions.js';
import { soundDemonstrations } from './demonstrations.js';
import { reportReplies } from './diagnostics.js';
import { assign } from './episode.js';
import { generationSettings } from './generation.js';
import { isScored, scoreEpisodes } from './rewards.js';
import { play } from './rollouts.js';

/** The training tasks as one endless stream of epochs. A step's tasks depend on the key and the step alone. */
export class TaskOrder {
  private latest?: { readonly epoch: number; readonly order: readonly Task[] };

  constructor(
    private readonly tasks: readonly Task[],
    private readonly perStep: number,
    /** Absent: every epoch keeps the order given. */
    private readonly shuffleKey?: readonly (string | number)[],
    /** The place in the stream of step 0's first task. */
    private readonly start = 0,
  ) {}

  /** `step` counts from 0. */
  at(step: number): Task[] {
    return Array.from({ length: this.perStep }, (_, index) => {
      const position = this.start + step * this.perStep + index;
      return this.orderOf(Math.floor(position / this.tasks.length))[position % this.tasks.length]!;
    });
  }

  private orderOf(epoch: number): readonly Task[] {
    if (!this.shuffleKey) return this.tasks;
    if (this.latest?.epoch !== epoch) this.latest = { epoch, order: new Random(...this.shuffleKey, 'order', epoch).shuffled(this.tasks) };
    return this.latest.order;
  }
}

/** Gives each training step its episodes: the policy's rollouts, or demonstrations, as the objective asks. */
export class EpisodeSource {
  private readonly order: TaskOrder;
  private readonly demonstrates: boolean;
  private ahead: { readonly step: number; readonly rollouts: Promise<Rollouts> } | undefined;

  constructor(
    private readonly trainer: Trainer,
    private readonly tasks: readonly Task[],
  ) {
    const { config, slots } = trainer;
    const { stage, drawn } = trainer.order ?? { stage: trainer.stage, drawn: 0 };
    this.order = new TaskOrder(tasks, config.grpo.num_prompts_per_step, config.data.shuffle ? [config.seed, stage] : undefined, drawn);
    this.demonstrates = slots.objective.learnsFrom === 'demonstrations';
  }

  /** Both count from 0. Demonstrations do not depend on the weights, so the next step's are played while this one trains. */
  async take(step: number, round = 0): Promise<Rollouts> {
    if (round > 0) return this.idle().then(() => this.play(step, round));
    const rollouts = await (this.ahead?.step === step ? this.ahead.rollouts : this.play(step));
    if (this.demonstrates && step + 1 < this.trainer.config.grpo.max_num_steps) {
      this.ahead = { step: step + 1, rollouts: this.play(step + 1) };
      // A failure is raised when its step is taken.
      this.ahead.rollouts.catch(() => {});
    }
    return rollouts;
  }

  /** Resolves when no session is open, so that an evaluation may have all of the env. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.ahead?.rollouts]);
  }

  /** Further rounds take the tasks that the step has not had, in an order of its own, so no step depends on an earlier one's rounds. */
  private tasksOf(step: number, round: number): Task[] {
    const first = this.order.at(step);
    if (round === 0) return first;
    const { config, stage } = this.trainer;
    const had = new Set(first);
    const others = new Random(config.seed, stage, 'more', step).shuffled(this.tasks.filter((task) => !had.has(task)));
    return new TaskOrder([...others, ...had], first.length).at(round - 1);
  }

  private play(step: number, round = 0): Promise<Rollouts> {
    const { config, stage, slots } = this.trainer;
    const length = this.demonstrates ? 1 : config.grpo.num_generations_per_prompt;
    const assignments = this.tasksOf(step, round).flatMap((task, index) => {
      const group = round * config.grpo.num_prompts_per_step + index;
      return Array.from({ length }, (_, rollout) => {
        // The group is in the key because a small split puts a task in a step twice.
        const key = [config.seed, stage, step, task.id, group, rollout];
        const corruptions = trainingCondition(config, key, (index * length + rollout) % slots.env.maxParallel);
        return assign(`${stage}/step-${step + 1}`, { task, group, rollout, key, corruptions });
      });
    });
    return play(this.trainer, assignments, this.demonstrates ? 'expert' : generationSettings(config, 'training'));
  }
}

export interface Collected {
  /** All that was played in this step, with the reward's own scores, whatever became of it. */
  readonly played: Rollouts;
  /** What the `batch` plugins made of it. */
  readonly batch: readonly ScoredEpisode[];
}

/**
 * Plays and scores the episodes of `step` (from 0), and hands rollouts through the `batch` plugins in order.
 * It calls `beforeChange` first if one of those keeps state.
 */
export async function collect(trainer: Trainer, source: EpisodeSource, step: number, beforeChange: () => void): Promise<Collected> {
  const { config, slots, stage } = trainer;
  const names = Object.keys(config.batch);
  const sampled = slots.objective.learnsFrom === 'rollouts';
  const rounds: Rollouts[] = [];
  let asked = 0;

  /** A new round, as the first `count` plugins leave it: so what a plugin asks for comes to it as the step's own episodes did. */
  const playRound = async (count: number): Promise<ScoredEpisode[]> => {
    const round = asked++;
    const rollouts = await source.take(step, round);
    const episodes = await scoreEpisodes(trainer, rollouts.episodes);
    if (sampled) reportReplies(trainer, episodes, 'training');
    rounds[round] = { ...rollouts, episodes };
    if (round === 0 && slots.batch.some((plugin) => 'save' in plugin)) beforeChange();

    let batch = episodes.filter(isScored);
    for (const [index, plugin] of slots.batch.slice(0, count).entries()) {
      const random = new Random(config.seed, stage, 'batch', names[index]!, step, round);
      batch = [...(await plugin.revise(batch, { random, more: () => playRound(index) }))];
    }
    return batch;
  };

  const batch = await (sampled ? playRound(slots.batch.length) : soundDemonstrations(trainer, () => playRound(0)));
  const total = (name: Exclude<keyof Rollouts, 'episodes'>): number => sumBy(rounds, name);
  const episodes = rounds.flatMap((round) => round.episodes);
  const seconds = { samplingSeconds: total('samplingSeconds'), envSeconds: total('envSeconds') };
  return { played: { episodes, retries: total('retries'), byArrival: rounds.some(({ byArrival }) => byArrival), ...seconds }, batch };
}

/** Each of the step's episodes once: as the batch holds it, or else as it was played. */
export function allEpisodes({ played, batch }: Collected): Episode[] {
  const inBatch = new Set(batch.map((episode) => episode.id));
  return sortBy([...batch, ...played.episodes.filter((episode) => !inBatch.has(episode.id))], 'group', 'rollout');
}

/** At most `most` of a step's episodes, in their order. Groups stay whole, and those that had an advantage come first. */
export function keptEpisodes(episodes: readonly Episode[], advantages: ReadonlyMap<Episode, number>, most: number | null): Episode[] {
  const groups = sortBy(Object.values(groupBy(episodes, 'group')), (group) => !group.some((episode) => advantages.get(episode)));
  const kept = new Set(groups.flat().slice(0, most ?? Infinity));
  return episodes.filter((episode) => kept.has(episode));
}
