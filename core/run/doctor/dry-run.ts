// The real training loop on a few episodes, with nothing that would stop it or hide what they show; and from that, the time and the disk
// that the whole stage will take.
import type { RecipeConfig } from '../../../schemas/options.js';
import { secondsSince } from '../../base/deadline.js';
import { counted, sizeText } from '../../base/format.js';
import type { Episode, StepMetrics, TaskSplits } from '../../plugin/domain.js';
import type { Advantage } from '../../plugin/slots.js';
import type { Trainer } from '../../plugin/trainer.js';
import { defaultPlugin } from '../../recipe/catalog.js';
import { isZero } from '../../train/advantages.js';
import type { BatchPlan } from '../../train/batch.js';
import { testConditions } from '../../train/corruptions.js';
import { evaluate } from '../../train/evaluation.js';
import { train, type Recorder } from '../../train/loop.js';
import { checkpointBytes, freeBytes, mostCheckpoints, SPACE_REMEDY } from '../checkpoints/disk-space.js';
import type { StageRecorder } from '../stage/recorder.js';
import { finding, type Finding } from './findings.js';

const EPISODES = 48;
const TEST_TASKS = 8;
/** A first step pays for compiling graphs and filling caches. If it takes less than this many seconds, a second one is timed. */
const QUICK = 10;

export interface DryRun {
  readonly episodes: readonly Episode[];
  /** Of the first step. Absent in a stage that only evaluates. */
  readonly metrics?: StepMetrics;
  /** The seconds that one episode takes to play, and to train on. */
  readonly perEpisode: { readonly playing: number; readonly training: number };
  /** Those with an advantage, and all. */
  readonly groups: readonly [number, number];
}

export function dryRunConfig(config: RecipeConfig): RecipeConfig {
  const { grpo, checkpointing } = config;
  const prompts = Math.min(grpo.num_prompts_per_step, Math.max(2, Math.floor(EPISODES / grpo.num_generations_per_prompt)));
  const steps = Math.min(grpo.max_num_steps, 2);
  return {
    ...config,
    grpo: { ...grpo, max_num_steps: steps, num_prompts_per_step: prompts, val_at_start: false, val_at_end: false, val_period: 0 },
    checkpointing: { ...checkpointing, checkpoint_must_save_by: null },
    ...{ batch: {}, logger: {}, executor: { plugin: defaultPlugin('executor')! } },
  };
}

class Enough extends Error {}

async function dryRunEvaluation(trainer: Trainer, splits: TaskSplits): Promise<DryRun> {
  const start = performance.now();
  const episodes = await evaluate(trainer, splits.test.slice(0, TEST_TASKS));
  return { episodes, perEpisode: { playing: secondsSince(start) / episodes.length, training: 0 }, groups: [0, 0] };
}

/** `saver` is given where a later stage needs this one's weights. */
export async function dryRun(trainer: Trainer, splits: TaskSplits, saver?: StageRecorder): Promise<DryRun> {
  if (trainer.config.grpo.max_num_steps === 0) return dryRunEvaluation(trainer, splits);
  let groups: DryRun['groups'] | undefined;
  // Without any advantage no gradient would be computed, and so nothing learnt of the memory, the time or the sampler.
  const advantage: Advantage = {
    estimate(episodes, random) {
      const values = trainer.slots.advantage.estimate(episodes, random);
      const count = (some: readonly Episode[]): number => new Set(some.map(({ group }) => group)).size;
      groups ??= [count(episodes.filter((_, index) => !isZero(values[index]!))), count(episodes)];
      return isZero(values.flat()) ? values.map((_, index) => (index % 2 === 0 ? 1 : -1)) : values;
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
  await train({ ...trainer, slots: { ...trainer.slots, advantage, guard: [] } }, splits, recorder).catch((error: unknown) => {
    if (!(error instanceof Enough)) throw error;
  });
  await saver?.checkpoint();

  const { episodes: count, step_seconds: whole, training_seconds: training } = steps.at(-1)!.metrics;
  const perEpisode = { playing: (Number(whole) - Number(training)) / count, training: Number(training) / count };
  return { ...steps[0]!, perEpisode, groups: groups ?? [0, 0] };
}

export function secondsOf(config: RecipeConfig, plan: BatchPlan, { test, validation }: TaskSplits, { perEpisode }: DryRun): number {
  const { max_num_steps: steps, val_at_start, val_at_end, val_period, val_num_generations_per_prompt: samples } = config.grpo;
  const periodic = val_period > 0 ? Math.floor((steps - Number(val_at_end)) / val_period) : 0;
  const between = validation ? (periodic + Number(val_at_end)) * validation.length : Math.max(periodic, 0) * test.length;
  const tested = ((Number(val_at_start) + Number(val_at_end)) * test.length + between) * samples * testConditions(config).length;
  return steps * plan.episodes * (perEpisode.playing + perEpisode.training) + tested * perEpisode.playing;
}

/** `taken`: the bytes that earlier stages keep. Gives them with this stage's. */
export function examineDisk(trainer: Trainer, config: RecipeConfig, taken: number): { finding: Finding; taken: number } {
  const [each, count] = [checkpointBytes(trainer), mostCheckpoints(config)];
  const needed = taken + each * count;
  const free = freeBytes(config.run.dir ?? 'runs');
  const earlier = taken > 0 ? `, after ${sizeText(taken)} of earlier stages` : '';
  const kept = `up to ${counted(count, 'checkpoint')} of ${sizeText(each)}${earlier}`;
  const text = `${free === undefined ? 'the free space is not known' : `${sizeText(free)} free`}; ${kept}`;
  const fits = needed <= (free ?? Infinity);
  return { finding: finding('disk', fits ? 'ok' : 'fatal', fits ? text : `${text}\n  ${SPACE_REMEDY}`), taken: needed };
}
