// A point is skipped or resumed only while its tasks, its model and the user's code are what its run had. Its config says none of that.
import { join } from 'node:path';
import memoize from 'lodash/memoize.js';
import pick from 'lodash/pick.js';
import { InputError } from '../../base/errors.js';
import { findModel } from '../../model/hub/open.js';
import { SLOTS } from '../../plugin/wiring.js';
import { lineageOf, untrainedSource } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { LOCK, readLockFile, type StageFacts } from '../../recipe/lock-file.js';
import { BadRowsError } from '../../train/bad-tasks.js';
import { divide } from '../../train/splits.js';
import { readSummary } from '../folder/summary.js';
import { changesIn, inputFacts, modelFacts, type InputFacts } from '../stage/provenance.js';
import { pluginOf, withTasks, type StageTasks } from '../stage/tasks.js';

interface Inputs {
  readonly facts: InputFacts;
  readonly tasks: StageTasks;
}

/** Reads each stage's inputs once for all the points that share them. */
export class InputWatch {
  private readonly inputs = new Map<string, Promise<Inputs | InputError | undefined>>();
  private readonly modelOf = memoize(async (name: string, revision?: string): Promise<StageFacts['model']> => {
    const files = await findModel(name, { revision }).catch(() => undefined);
    return files ? modelFacts(files) : { name };
  }, (...model) => JSON.stringify(model));

  constructor(private readonly signal: AbortSignal) {}

  /** A sentence for each way in which `recipe` would not run on what the run in `dir` had. */
  async changesSince(dir: string, recipe: Recipe): Promise<string[]> {
    const recorded = readLockFile(join(dir, LOCK)).lock?.stages ?? {};
    const summaries = readSummary(dir)?.stages ?? [];
    const trained = new Map<string | undefined, ReadonlySet<string>>();
    const changes: string[] = [];
    for (const stage of recipe.stages) {
      const then = recorded[stage.name];
      const now = then && (await this.inputsOf(recipe, stage));
      // Where workers run the points, this machine need not have the env.
      if (now instanceof InputError && !(await pluginOf(recipe, stage, 'executor')).takeSweep) return [now.message.split('\n')[0]!];
      if (!now || now instanceof InputError) continue;
      const parent = lineageOf(recipe, stage.name)[1];
      const { own, tasks, files } = now.facts;
      const { name, revision } = untrainedSource(recipe, stage);
      const model = parent ? then.model : await this.modelOf(name, revision);
      const compared = now.tasks.generates ? { ...tasks, train: then.tasks.train } : tasks;
      changes.push(...changesIn({ model, tasks: compared, plugins: own, files }, then));

      const division = divide(stage.config, now.tasks.listing, trained.get(parent?.name) ?? new Set(), []);
      trained.set(stage.name, division.trained);
      const { before, after } = summaries.find((each) => each.name === stage.name)?.eval ?? {};
      const isReleased = [before, after].some((each) => each && !each.protocol);
      if (isReleased && division.overlap.length > 0 && !stage.config.data.test_on_train) changes.push('test tasks were trained on');
    }
    return changes;
  }

  private inputsOf(recipe: Recipe, stage: Stage): Promise<Inputs | InputError | undefined> {
    const reading = pick(stage.config, 'seed', 'env', 'tasks', 'agent', 'reward', 'corruption', 'grpo.max_rollout_turns');
    // In the other slots, plugins and files are named by keys and texts.
    const named = JSON.stringify(pick(stage.config, SLOTS), (_, value: unknown) => (typeof value === 'number' ? 0 : value));
    const key = JSON.stringify([reading, stage.config.data.skip_bad_rows]) + named;
    if (!this.inputs.has(key)) {
      const read = withTasks(recipe, stage, this.signal, async (tasks, graph) => {
        if (tasks.badRows.length > 0 && !stage.config.data.skip_bad_rows) throw new BadRowsError(tasks.badRows, tasks.splits);
        return { tasks, facts: await inputFacts(graph, tasks.splits) };
      });
      this.inputs.set(key, read.catch((error: unknown) => (error instanceof InputError ? error : Promise.reject(error))));
    }
    return this.inputs.get(key)!;
  }
}
