// Looks at the tasks of all stages before the first one trains: it refuses bad rows and a test with nothing held out, keeps a later
// stage's validation tasks out of the earlier ones, and tracks what each stage's weights have trained on.
import { isDeepStrictEqual } from 'node:util';
import memoize from 'lodash/memoize.js';
import { InputError, messageOf } from '../../base/errors.js';
import type { ChatFormat } from '../../model/chat/messages.js';
import type { Graph } from '../../plugin/graph.js';
import { lineageOf } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { faultsText, taskFaultsError } from '../../train/bad-tasks.js';
import { divide, refuseEmptySplits, refuseHugeEvaluation, setAside, type Division, type KeyedTask } from '../../train/splits.js';
import type { Checkpoint } from '../checkpoints/checkpoint.js';
import type { RunRecord } from '../record.js';
import { usableTasks, withTasks, type StageTasks } from './tasks.js';
import { tasksTrainedOn, tasksTrainedOnAtStart } from './trained-tasks.js';

export interface SurveyPlan {
  readonly recipe: Recipe;
  /** Those that are still to run, in order, with the settings that decide what they play. */
  readonly stages: readonly Stage[];
  /** The last checkpoint of a stage, as the command finds it. */
  readonly checkpointOf: (stage: Stage) => Checkpoint | undefined;
  /** The recipe that those checkpoints were trained with. */
  readonly trainedWith?: Recipe;
}

export function haveSameTasks({ config: a }: Stage, { config: b }: Stage): boolean {
  return isDeepStrictEqual([a.env, a.tasks, a.seed], [b.env, b.tasks, b.seed]);
}

export class TaskSurvey {
  private readonly tasks = new Map<Stage, StageTasks | undefined>();
  /** By stage: the keys that its weights had trained on when the command began, and those that it has once it has run. */
  private readonly inherited = new Map<string, readonly string[]>();
  private readonly trained = new Map<string, ReadonlySet<string>>();
  private readonly validation = new Map<string, readonly KeyedTask[]>();
  private readonly faults: string[] = [];
  private isComplete = false;

  constructor(
    private readonly run: RunRecord,
    private readonly plan: SurveyPlan,
  ) {}

  /**
   * Called before a stage's `graph` starts, so that no two envs run at once. An env that takes a browser or a server to start is not
   * started for a stage with the same tasks as this one.
   */
  async prepare({ name }: Stage, graph: Graph): Promise<void> {
    if (this.isComplete) return;
    const first = this.planned(name);
    for (const stage of this.plan.stages) {
      if (stage !== first && (graph.slots.env!.offline || !haveSameTasks(stage, first))) await this.list(stage);
    }
    const { recipe, checkpointOf, trainedWith } = this.plan;
    const { signal } = this.run;
    const ofCheckpoint = memoize((dir: string) => tasksTrainedOn(dir, recipe, signal, trainedWith));
    const atStart = memoize((root: Stage) => tasksTrainedOnAtStart(recipe, root, signal));
    for (const stage of this.plan.stages) {
      const lineage = lineageOf(recipe, stage.name);
      const dir = lineage.map(checkpointOf).find(Boolean)?.dir;
      this.inherited.set(stage.name, await (dir === undefined ? atStart(lineage.at(-1)!) : ofCheckpoint(dir)));
    }
  }

  /** What a stage that has started is to play, and its tasks without the bad ones. The first call refuses what any stage would. */
  async divide({ name }: Stage, found: StageTasks, graph: Graph, chat: ChatFormat | undefined): Promise<[Division, StageTasks]> {
    const stage = this.planned(name);
    const skips = stage.config.data.skip_bad_rows;
    // Checking every task takes a while, and a limit is refused at once.
    if (!this.isComplete) refuseHugeEvaluation(stage.config, found.splits);
    const search = { display: this.run.display, signal: this.run.signal, chat };
    const tasks = this.isComplete && !skips ? found : await usableTasks(graph, stage, found, search);
    const faults = [...(skips ? [] : tasks.badRows), ...this.faults];
    if (faults.length > 0) throw taskFaultsError(faults, true);
    if (!this.isComplete) {
      this.tasks.set(stage, tasks);
      this.complete();
    }
    return [this.divideStage(stage, tasks), tasks];
  }

  /** The settings that decide what a stage plays. */
  configOf({ name }: Stage): Stage['config'] {
    return this.planned(name).config;
  }

  private complete(): void {
    const { stages } = this.plan;
    for (const stage of stages) {
      const listing = this.tasksOf(stage)?.listing;
      this.validation.set(stage.name, listing ? setAside(stage.config, listing, new Set(this.inherited.get(stage.name))) : []);
    }
    for (const stage of stages) {
      const tasks = this.tasksOf(stage);
      if (tasks) this.divideStage(stage, tasks);
    }
    this.tasks.clear();
    // What a stage really trains on is noted as it starts.
    this.trained.clear();
    this.isComplete = true;
  }

  private divideStage(stage: Stage, { listing, generates, badRows }: StageTasks): Division {
    const { recipe, stages } = this.plan;
    const names = (of: Stage): string[] => lineageOf(recipe, of.name).slice(1).map(({ name }) => name);
    const earlier = names(stage).flatMap((name) => [...(this.trained.get(name) ?? [])]);
    const withheld = stages.filter((later) => names(later).includes(stage.name)).flatMap(({ name }) => this.validation.get(name)!);
    const division = divide(stage.config, listing, new Set([...this.inherited.get(stage.name)!, ...earlier]), withheld);
    this.trained.set(stage.name, division.trained);
    try {
      refuseEmptySplits(stage.config, division, generates);
      refuseHugeEvaluation(stage.config, division.splits);
    } catch (error) {
      const cause = badRows.length > 0 ? `\n${faultsText(badRows)}` : '';
      throw new InputError(`${recipe.stages.length > 1 ? `stage ${stage.name}: ` : ''}${messageOf(error)}${cause}`);
    }
    return division;
  }

  private planned(name: string): Stage {
    return this.plan.stages.find((stage) => stage.name === name)!;
  }

  private tasksOf(stage: Stage): StageTasks | undefined {
    return this.tasks.get(stage) ?? [...this.tasks].find(([other]) => haveSameTasks(stage, other))?.[1];
  }

  private async list(stage: Stage): Promise<void> {
    if (this.tasksOf(stage)?.isOffline === false) return;
    const { display, signal } = this.run;
    const tasks = await withTasks(this.plan.recipe, stage, signal, async (found, graph) => {
      const usable = await usableTasks(graph, stage, found, { display, signal });
      if (!stage.config.data.skip_bad_rows) for (const fault of usable.badRows) this.faults.push(fault);
      return usable;
    });
    this.tasks.set(stage, tasks);
  }
}
