// What a plugin gets as `run`: earlier stages with their weights frozen, to play episodes with, and a place to keep the tasks that it
// generates. A frozen stage is loaded when it is first used.
import { existsSync } from 'node:fs';
import chunk from 'lodash/chunk.js';
import range from 'lodash/range.js';
import type { ModelFiles } from '../../model/hub/model-files.js';
import { openModel } from '../../model/hub/open.js';
import { localPolicy } from '../../model/policy/local.js';
import type { FrozenStage, PlayRequest, RunContext } from '../../plugin/define.js';
import type { Episode, Task, TaskSplits } from '../../plugin/domain.js';
import { Graph } from '../../plugin/graph.js';
import { SEVERAL, type Sampler } from '../../plugin/slots.js';
import type { Trainer } from '../../plugin/trainer.js';
import { earlierStage, type ModelSource } from '../../recipe/lineage.js';
import type { Stage } from '../../recipe/load.js';
import { skippedText, taskFaultsError } from '../../train/bad-tasks.js';
import { assign } from '../../train/episode.js';
import { generationSettings } from '../../train/generation.js';
import { fitting, planMemory } from '../../train/memory/plan.js';
import { scoreEpisodes } from '../../train/rewards.js';
import { play } from '../../train/rollouts.js';
import { checkpointsOf, type Checkpoint } from '../checkpoints/checkpoint.js';
import { latestSource } from '../checkpoints/locate.js';
import { generatedFile, keptTasks } from '../folder/generated-tasks.js';
import type { RunRecord } from '../record.js';
import { splitsOf } from './tasks.js';

/** A sampling server holds the weights of the stage that is training, so frozen ones are decoded here. */
const IN_PROCESS: Sampler = { generate: (policy, requests, settings) => policy.generate(requests, settings) };

/** The stage that is running, on whose behalf all frozen stages play. */
export interface Host {
  readonly run: RunRecord;
  readonly stage: Stage;
  readonly signal: AbortSignal;
  /** Set when the run only evaluates. `of` is the run folder that holds the trained stages, if there is one. */
  readonly evaluation?: { readonly of?: string };
}

/** Those that an earlier stage has come to. */
export function weightsOf({ run, evaluation }: Host, stage: Stage): ModelSource {
  const saved = evaluation?.of === undefined ? [] : checkpointsOf(evaluation.of);
  const savedIn = ({ name }: Stage): Checkpoint | undefined => saved.findLast(({ record }) => record.stage === name);
  return latestSource(run.recipe, stage, evaluation ? savedIn : (each) => run.lastCheckpoint(each));
}

class Frozen implements FrozenStage {
  readonly config: Stage['config'];
  private graph: Graph | undefined;
  private loading: Promise<Trainer> | undefined;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {
    this.config = stage.config;
  }

  async splits(): Promise<TaskSplits> {
    const { slots, warn } = await this.trainer();
    const { splits, badRows } = await splitsOf(slots.tasks);
    if (badRows.length > 0 && !this.config.data.skip_bad_rows) throw taskFaultsError(badRows, true);
    if (badRows.length > 0) warn('skipped rows', skippedText(badRows));
    return splits;
  }

  async play({ tasks, rollouts, key }: PlayRequest): Promise<Episode[][]> {
    const [{ seed }, round] = [this.config, [this.stage.name, ...key].join('/')];
    const assignments = tasks.flatMap((task, group) =>
      range(rollouts).map((rollout) => assign(round, { task, group, rollout, key: [seed, ...key, task.id, group, rollout] })),
    );
    const { episodes } = await play(await this.trainer(), assignments, generationSettings(this.config, 'training'));
    return chunk(episodes, rollouts);
  }

  async score(episodes: readonly Episode[]): Promise<Episode[]> {
    return scoreEpisodes(await this.trainer(), episodes);
  }

  async close(): Promise<void> {
    const { graph } = this;
    this.graph = this.loading = undefined;
    const errors = (await graph?.dispose()) ?? [];
    if (errors.length > 0) throw errors[0];
  }

  private trainer(): Promise<Trainer> {
    // Once the host has ended, nobody would stop what is started here.
    this.host.signal.throwIfAborted();
    return (this.loading ??= this.load());
  }

  private async load(): Promise<Trainer> {
    const { run, signal, stage: hosting } = this.host;
    const { name, config } = this.stage;
    const source = weightsOf(this.host, this.stage);
    const open = { revision: source.revision, onProgress: run.display.download };
    // Of the slots that hold several plugins, only corruptions have a part in playing.
    const unused = Object.fromEntries(SEVERAL.filter((slot) => slot !== 'corruption').map((slot) => [slot, {}]));
    const context = runContext(this.host, this.stage);
    const graph = new Graph({ ...config, ...unused }, run.recipe.plugins, () => openModel(source.name, open), context);
    this.graph = graph;
    const slots = await graph.build();
    await graph.start(['executor']);

    const sources = { ...source, encodedImages: run.encodedImages };
    const local = async (files: ModelFiles): Promise<Trainer['policy']> =>
      localPolicy(config, slots, files, sources, fitting(await planMemory(config, slots, files, 'sampling')), signal);
    const policy = slots.sampler.served ?? (await local(graph.modelFiles));
    const warn: Trainer['warn'] = (topic, text) => run.warn(hosting.name, `${name} ${topic}`, `in frozen stage ${name}: ${text}`);
    return { stage: name, config, slots: { ...slots, sampler: slots.sampler.served ? slots.sampler : IN_PROCESS }, policy, signal, warn };
  }
}

/** What the plugins of `stage` get as `run`. */
export function runContext(host: Host, stage: Stage = host.stage): RunContext {
  const { run, evaluation } = host;
  return {
    stage: stage.name,
    frozen: (name, key) => new Frozen(host, earlierStage(run.recipe, stage, name, key)),
    async generatedTasks(generate): Promise<Task[]> {
      if (evaluation) return [];
      const progress = (done: number, total: number): void => run.display.status(`${stage.name}: tasks`, done, total, `${done}/${total}`);
      // Reading them back writes nothing, so a resumption that is then refused leaves the folder as it was.
      const isKept = run.dir !== undefined && run.summaryOf(stage) && existsSync(generatedFile(run.dir, stage.name));
      return keptTasks(generatedFile(isKept ? run.dir! : run.folder.dir, stage.name), () => generate(progress));
    },
  };
}
