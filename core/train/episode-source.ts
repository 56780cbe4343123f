// Which tasks each training step gets, and when they are played: in that step, or while earlier ones still train.
import { secondsSince } from '../base/deadline.js';
import { Random } from '../base/random.js';
import type { Task } from '../plugin/domain.js';
import type { Rollouts, Trainer } from '../plugin/trainer.js';
import { trainingCondition } from './corruptions.js';
import { assign } from './episode.js';
import { generationSettings } from './generation.js';
import { play } from './rollouts.js';

export interface Round extends Rollouts {
  /** The steps that were finished between its start and the step that it is for. At 0, the weights that train are those that sampled. */
  readonly age: number;
}

/** Running totals: the trainer's seconds of waiting for rollouts, and the seconds in which any were being played. */
export interface Activity {
  readonly waiting: number;
  readonly playing: number;
}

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
  /** How many steps after the one that is taken may be played already. */
  private readonly lead: number;
  /** By step. Each is played when the one before has ended, so that they never share the env. */
  private readonly ahead = new Map<number, Promise<Round>>();
  private latest: Promise<unknown> = Promise.resolve();
  private taken = 0;
  private readonly seconds = { waiting: 0, playing: 0 };
  private playingSince: number | undefined;

  constructor(
    private readonly trainer: Trainer,
    private readonly tasks: readonly Task[],
  ) {
    const { config, slots } = trainer;
    const { stage, drawn } = trainer.order ?? { stage: trainer.stage, drawn: 0 };
    this.order = new TaskOrder(tasks, config.grpo.num_prompts_per_step, config.data.shuffle ? [config.seed, stage] : undefined, drawn);
    this.demonstrates = slots.objective.learnsFrom === 'demonstrations';
    const { enabled, max_trajectory_age_steps: age } = config.grpo.async_grpo;
    // Demonstrations do not depend on the weights.
    this.lead = this.demonstrates ? 1 : enabled ? age : 0;
  }

  get activity(): Activity {
    const { waiting, playing } = this.seconds;
    return { waiting, playing: playing + (this.playingSince === undefined ? 0 : secondsSince(this.playingSince)) };
  }

  /** Both count from 0. Since tasks follow from the step alone, what a stop cuts short is simply played again. */
  async take(step: number, round = 0): Promise<Round> {
    const start = performance.now();
    this.taken = step;
    const rollouts = (round === 0 && this.ahead.get(step)) || this.queue(step, round);
    this.ahead.delete(step);
    // A `batch` plugin may ask for further rounds, which would have to wait behind those of later steps.
    if (this.demonstrates || this.trainer.slots.batch.length === 0) this.playAhead();
    return rollouts.finally(() => (this.seconds.waiting += secondsSince(start)));
  }

  /** Begins on the later steps that may be played already. */
  playAhead(): void {
    const last = Math.min(this.taken + this.lead, this.trainer.config.grpo.max_num_steps - 1);
    for (let next = this.taken + 1; next <= last; next++) if (!this.ahead.has(next)) this.ahead.set(next, this.queue(next, 0));
  }

  /** Resolves when no session is open, so that an evaluation may have all of the env. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.latest]);
  }

  private queue(step: number, round: number): Promise<Round> {
    const played = this.latest.then(async () => {
      const [age, start] = [this.demonstrates ? 0 : step - this.taken, (this.playingSince = performance.now())];
      const rollouts = await this.play(step, round);
      [this.seconds.playing, this.playingSince] = [this.seconds.playing + secondsSince(start), undefined];
      return { ...rollouts, age };
    });
    // A failure is raised when its step is taken.
    played.catch(() => {});
    return (this.latest = played);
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

  private play(step: number, round: number): Promise<Rollouts> {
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
