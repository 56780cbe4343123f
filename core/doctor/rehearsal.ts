// The real loop, on a few episodes, with nothing that would stop or hide what they show.
import type { RecipeConfig } from '../../schemas/options.js';
import type { Advantage } from '../plugin/slots.js';
import type { StageRecorder } from '../run/recorder.js';
import { evaluate } from '../train/evaluation.js';
import { train, type Recorder } from '../train/loop.js';
import type { StepMetrics } from '../train/metrics.js';
import { secondsSince, type Trainer } from '../train/trainer.js';
import type { Episode, TaskSplits } from '../train/types.js';

const EPISODES = 48;
const TEST_TASKS = 8;
/** A first step pays for compiling graphs and filling caches. If it takes less than this many seconds, a second one is timed. */
const QUICK = 10;

export interface Rehearsal {
  readonly episodes: readonly Episode[];
  /** Of the first step. Absent in a stage that only evaluates. */
  readonly metrics?: StepMetrics;
  /** The seconds that one episode takes to play, and to train on. */
  readonly perEpisode: { readonly playing: number; readonly training: number };
  /** Those with an advantage, and all. */
  readonly groups: readonly [number, number];
}

export function rehearsalConfig(config: RecipeConfig): RecipeConfig {
  const { grpo, checkpointing } = config;
  const prompts = Math.min(grpo.num_prompts_per_step, Math.max(2, Math.floor(EPISODES / grpo.num_generations_per_prompt)));
  const steps = Math.min(grpo.max_num_steps, 2);
  return {
    ...config,
    grpo: { ...grpo, max_num_steps: steps, num_prompts_per_step: prompts, val_at_start: false, val_at_end: false, val_period: 0 },
    checkpointing: { ...checkpointing, checkpoint_must_save_by: null },
    ...{ batch: {}, guard: {}, logger: {}, executor: { plugin: 'local' } },
  };
}

class Enough extends Error {}

async function rehearseEvaluation(trainer: Trainer, splits: TaskSplits): Promise<Rehearsal> {
  const start = performance.now();
  const episodes = await evaluate(trainer, splits.test.slice(0, TEST_TASKS));
  return { episodes, perEpisode: { playing: secondsSince(start) / episodes.length, training: 0 }, groups: [0, 0] };
}

/** `saver` is given where a later stage needs this one's weights. */
export async function rehearse(trainer: Trainer, splits: TaskSplits, saver?: StageRecorder): Promise<Rehearsal> {
  if (trainer.config.grpo.max_num_steps === 0) return rehearseEvaluation(trainer, splits);
  let groups: Rehearsal['groups'] | undefined;
  // Without any advantage no gradient would be computed, and so nothing learnt of the memory, the time or the sampler.
  const advantage: Advantage = {
    estimate(episodes, random) {
      const values = trainer.slots.advantage.estimate(episodes, random);
      const count = (some: readonly Episode[]): number => new Set(some.map(({ group }) => group)).size;
      groups ??= [count(episodes.filter((_, index) => values[index] !== 0)), count(episodes)];
      return values.some((value) => value !== 0) ? values : values.map((_, index) => (index % 2 === 0 ? 1 : -1));
    },
  };
  const steps: { metrics: StepMetrics; episodes: readonly Episode[] }[] = [];
  const recorder: Recorder = {
    begin: () => saver?.begin(),
    evaluating() {},
    evaluated: () => Promise.resolve(),
    checkpoint: () => Promise.resolve(),
    async stepped(step, metrics, episodes, advantages) {
      steps.push({ metrics, episodes });
      saver?.entering('learning');
      await saver?.stepped(step, metrics, episodes, advantages);
      if (Number(metrics.step_seconds) > QUICK) throw new Enough();
    },
  };
  await train({ ...trainer, slots: { ...trainer.slots, advantage } }, splits, recorder).catch((error: unknown) => {
    if (!(error instanceof Enough)) throw error;
  });
  await saver?.checkpoint();

  const { episodes: count, step_seconds: whole, training_seconds: training } = steps.at(-1)!.metrics;
  const perEpisode = { playing: (Number(whole) - Number(training)) / count, training: Number(training) / count };
  return { ...steps[0]!, perEpisode, groups: groups ?? [0, 0] };
}
