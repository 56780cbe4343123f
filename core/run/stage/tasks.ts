// A stage's tasks, looked at without its weights.
import mapValues from 'lodash/mapValues.js';
import uniq from 'lodash/uniq.js';
import { untilAborted } from '../../base/deadline.js';
import type { Display } from '../../base/display.js';
import type { ChatFormat } from '../../model/chat/messages.js';
import { openModel } from '../../model/hub/open.js';
import { chatOf } from '../../model/policy/local.js';
import type { BuiltSlots, SlotName } from '../../plugin/define.js';
import type { Task, TaskSplits } from '../../plugin/domain.js';
import { Graph } from '../../plugin/graph.js';
import { checkedSplits, checkEnv } from '../../plugin/return-values.js';
import { SLOTS } from '../../plugin/wiring.js';
import { defaultPlugin } from '../../recipe/catalog.js';
import { checkedContext, NoRunYet, untrainedSource } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { BadRowsError } from '../../train/bad-tasks.js';
import { evaluates, isPeriodic, listingOf, type Listing } from '../../train/splits.js';
import { taskFaults } from '../../train/task-check.js';
import { disposeInTime } from '../interrupt.js';

export interface StageTasks {
  readonly splits: TaskSplits;
  readonly listing: Listing;
  /** Its training tasks are written by an earlier stage's policy, so they are not among these. */
  readonly generates: boolean;
  readonly isOffline: boolean;
  /** A line for each row that cannot be used. `splits` has the others. */
  readonly badRows: readonly string[];
}

export async function splitsOf(tasks: BuiltSlots['tasks']): Promise<Pick<StageTasks, 'splits' | 'badRows'>> {
  try {
    return { splits: await tasks.splits(), badRows: [] };
  } catch (error) {
    if (!(error instanceof BadRowsError)) throw error;
    return { splits: error.splits, badRows: uniq(error.faults) };
  }
}

export async function tasksOf(graph: Graph, { config }: Stage, generates = (): boolean => false): Promise<StageTasks> {
  const { env, tasks } = graph.slots;
  checkEnv(env!, `env ${config.env.plugin}`);
  const isEnvs = config.tasks.plugin === defaultPlugin('tasks');
  const source = isEnvs ? `env ${config.env.plugin}` : `tasks ${config.tasks.plugin}`;
  const { splits: given, badRows } = await splitsOf(tasks!);
  const splits = checkedSplits(given, source);
  const listing = await listingOf(splits, env!, config.env);
  return { splits, listing, generates: generates(), isOffline: !!env!.offline, badRows };
}

/** Starts the stage's env for `work` alone. Undefined where the tasks cannot be known until an earlier stage has trained. */
export async function withTasks<T>(
  recipe: Recipe,
  stage: Stage,
  signal: AbortSignal,
  work: (tasks: StageTasks, graph: Graph) => Promise<T>,
): Promise<T | undefined> {
  let generates = false;
  const generatedTasks = (): Promise<never[]> => ((generates = true), Promise.resolve([]));
  const { name, revision } = untrainedSource(recipe, stage);
  const context = { ...checkedContext(recipe, stage), generatedTasks };
  const graph = new Graph(stage.config, recipe.plugins, () => openModel(name, { revision }), context);
  try {
    return await untilAborted(signal, async () => {
      await graph.build();
      const used = ['env', 'tasks', 'agent', ...graph.wiring.needs('tasks'), ...graph.wiring.needs('env')];
      await graph.start(SLOTS.filter((slot) => !used.includes(slot)));
      return work(await tasksOf(graph, stage, () => generates), graph);
    });
  } catch (error) {
    if (error instanceof NoRunYet) return undefined;
    throw error;
  } finally {
    await disposeInTime(graph, signal);
  }
}

export interface FaultSearch {
  readonly display: Display;
  readonly signal: AbortSignal;
  /** The model's, if it is loaded already. */
  readonly chat?: ChatFormat;
}

/** Moves each task that the stage would play, and cannot, to `badRows`. Only some envs can tell beforehand. */
export async function usableTasks(graph: Graph, { name, config }: Stage, found: StageTasks, search: FaultSearch): Promise<StageTasks> {
  const { splits, listing } = found;
  const { env, agent, sampler, model, objective } = graph.slots;
  // A served model's prompts are its server's business.
  if (!(env!.offline || env!.firstObservation) || sampler!.served) return found;
  const steps = config.grpo.max_num_steps;
  const chat = search.chat ?? (await chatOf(config, graph.modelFiles));
  const check = { config, env: env!, agent: agent!, chat, contextLength: model!.architecture.contextLength, signal: search.signal };
  const faulty = new Set<Task>();
  const faultsOf = (split: keyof TaskSplits, isPlayed: boolean): Promise<string[]> => {
    const tasks = isPlayed ? (splits[split] ?? []) : [];
    const onProgress = (checked: number): void => search.display.count(`${name}: checking ${split} tasks`, checked, tasks.length);
    const demonstrates = split === 'train' && objective!.learnsFrom === 'demonstrations';
    return taskFaults({ ...check, demonstrates, onProgress, onFault: (task) => void faulty.add(task) }, tasks);
  };
  const badRows = [
    ...found.badRows,
    ...(await faultsOf('train', steps > 0)),
    ...(await faultsOf('validation', isPeriodic(config))),
    ...(await faultsOf('test', evaluates(config))),
  ];
  const kept = mapValues(listing, (tasks) => tasks.filter(({ task }) => !faulty.has(task)));
  return { ...found, badRows, listing: kept, splits: mapValues(kept, (tasks) => tasks.map(({ task }) => task)) };
}

/** One of a stage's plugins, to be looked at: it is not started, and the model is not opened. */
export function pluginOf<S extends SlotName>({ plugins }: Recipe, { config }: Stage, slot: S): Promise<BuiltSlots[S]> {
  const graph = new Graph(config, plugins, () => Promise.reject(new NoRunYet()));
  return graph.buildAlone(slot).finally(() => graph.dispose());
}
