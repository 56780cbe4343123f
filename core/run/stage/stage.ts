// The life of one stage: its plugins are built and started, its tasks checked and its weights loaded; it is handed to the caller's work;
// and it is saved and disposed, however that ends.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import memoize from 'lodash/memoize.js';
import { untilAborted } from '../../base/deadline.js';
import type { Display } from '../../base/display.js';
import { InputError, messageOf } from '../../base/errors.js';
import { counted } from '../../base/format.js';
import { openModel } from '../../model/hub/open.js';
import { chatOf, localPolicy } from '../../model/policy/local.js';
import type { Task, TaskSplits } from '../../plugin/domain.js';
import type { Notices } from '../../plugin/executor.js';
import { Graph } from '../../plugin/graph.js';
import type { Trainer } from '../../plugin/trainer.js';
import { parentOf, type ModelSource } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { shownConfig } from '../../recipe/secrets.js';
import { fitting, planMemory, useIn } from '../../train/memory/plan.js';
import { changesInRollouts, pathInRun, restorePlugins } from '../checkpoints/checkpoint.js';
import { promptFingerprint, promptMismatch } from '../checkpoints/prompt-fingerprint.js';
import { Saver } from '../checkpoints/saver.js';
import { disposeInTime, untilTerminated } from '../interrupt.js';
import type { RunRecord } from '../record.js';
import { runContext, type Host } from './frozen.js';
import { evaluationSettings } from './gain.js';
import { splitsText } from './progress-text.js';
import { protocolOf } from './protocol.js';
import { inputFacts, modelFacts, refuseOtherBase } from './provenance.js';
import { StageRecorder } from './recorder.js';
import type { TaskSurvey } from './task-survey.js';
import { tasksOf } from './tasks.js';
import { StageTeacher } from './teacher.js';

function orderOf(recipe: Recipe, stage: Stage): NonNullable<Trainer['order']> {
  const parent = stage.config.checkpointing.carry_over ? parentOf(recipe, stage) : undefined;
  if (!parent) return { stage: stage.name, drawn: 0 };
  const { stage: first, drawn } = orderOf(recipe, parent);
  return { stage: first, drawn: drawn + parent.config.grpo.max_num_steps * parent.config.grpo.num_prompts_per_step };
}

/** What `checkpointing.carry_over` hands a stage from the one that it continues. */
function carriedOver(run: RunRecord, stage: Stage): { optimizerDir?: string; order: Trainer['order'] } | undefined {
  const parent = stage.config.checkpointing.carry_over ? parentOf(run.recipe, stage) : undefined;
  return parent && { optimizerDir: run.lastCheckpoint(parent)?.dir, order: orderOf(run.recipe, stage) };
}

interface Started {
  readonly trainer: Trainer;
  readonly splits: TaskSplits;
  readonly recorder: StageRecorder;
  readonly saver: Saver;
}

export type StageWork = (trainer: Trainer, splits: TaskSplits, recorder: StageRecorder) => Promise<void>;

export interface StageOptions {
  readonly survey: TaskSurvey;
  readonly evaluation?: Host['evaluation'];
  /** Leaves the stage's own checkpoints aside, to measure the weights that it started from. */
  readonly fromStart?: boolean;
}

/**
 * Starts a stage's plugins and loads its policy from `source`, and then from the stage's last checkpoint if it has one.
 * It writes nothing in the run folder but generated tasks: the recorder's `begin` does that, so a refusal leaves the folder as it was.
 */
async function start(host: Host, source: ModelSource, graph: Graph, teacher: StageTeacher, options: StageOptions): Promise<Started> {
  const { run, stage, signal, evaluation } = host;
  const { name, config } = stage;
  const { survey, fromStart } = options;
  const slots = await graph.build();
  if (config.grpo.async_grpo.enabled && changesInRollouts(graph.instances)) {
    const why = 'its checkpoint would hold the state of episodes that have not been trained on yet';
    throw new InputError(`grpo.async_grpo cannot be used with an env, agent, corruption or sampler that saves a state: ${why}`);
  }
  const { served } = slots.sampler;
  const files = served ? undefined : graph.modelFiles;
  const use = evaluation || fromStart ? 'sampling' : useIn(config);
  const plan = files && fitting(await planMemory(config, slots, files, use, await teacher.open(graph)));
  await survey.prepare(stage, graph);
  await graph.start();
  const tasks = await tasksOf(graph, stage);
  const chat = files && (await chatOf(config, files));
  // Loading the weights may mean downloading them.
  const [division, usable] = await survey.divide(stage, tasks, graph, chat);
  const { splits } = division;

  const resumeDir = fromStart ? undefined : run.lastCheckpoint(stage)?.dir;
  const carried = fromStart ? undefined : carriedOver(run, stage);
  const sources = { ...source, resumeDir, optimizerDir: carried?.optimizerDir, encodedImages: run.encodedImages, chat };
  if (plan) run.display.note(`${name}: ${plan.text}`);
  // Hashing a model's files goes on while the backend reads them. Its failure is met below.
  const hashing = Promise.all([files ? modelFacts(files, run.dir) : { name: served!.name }, inputFacts(graph, tasks.splits)]);
  hashing.catch(() => undefined);
  const policy = served ?? (await localPolicy(config, slots, files!, sources, plan!, signal));
  const taught = plan?.teacher && (await teacher.load(plan.teacher));
  for (const key of resumeDir === undefined ? [] : await restorePlugins(graph.instances, resumeDir)) {
    run.warn(name, `state ${key}`, `${pathInRun({ dir: resumeDir! })} has no state of ${key}, which therefore starts afresh`);
  }
  signal.throwIfAborted();

  const [model, { own, ...inputs }] = await hashing;
  const facts = { model, teacher: taught?.facts, ...inputs, ...(plan && { precision: plan.precision.half ?? 'float32' }) };
  signal.throwIfAborted();
  // Without a checkpoint, an evaluation on record still binds the run to its starting weights.
  if (run.stages.length > 0 || source.adapterDir !== undefined) refuseOtherBase(name, facts, run.recorded);
  const { total, trainable } = policy.parameters;
  const size = served
    ? 'as served'
    : `${counted(total, 'parameter')} (${trainable.toLocaleString('en-US')} trainable) on ${slots.backend.description}`;
  run.display.note(`${name}: ${served?.name ?? resumeDir ?? source.adapterDir ?? files!.name}, ${size}; ${splitsText(splits)}`);
  const warn = (topic: string, message: string): void => run.warn(name, topic, message);
  const note = memoize((text: string) => run.display.note(`${name}: ${text}`));
  const here: Trainer = { stage: name, config, slots, policy, teacher: taught?.teacher, order: carried?.order, signal, warn, note };
  const shown = shownConfig(run.recipe, stage);
  const prompt = await promptFingerprint(here);
  const protocol = (some: readonly Task[]): string => protocolOf(shown, own, some, prompt?.sha256);
  const settings = evaluationSettings({ config: survey.configOf(stage), warn }, division, protocol, usable.splits, usable.badRows);
  const context = { recipe: run.recipe, dir: run.claimFolder(), notices: noticesOf(run.display, warn) };
  const { fromScratch, adapterDir } = source;
  const loaded = { ...context, trainer: here, shown, files, fromScratch, adapterDir };
  const trainer = { ...here, ...(await slots.executor.takeStage?.(loaded)) };
  // A checkpoint must find its base again from any directory, and at the same commit.
  const base = { name: existsSync(source.name) ? resolve(source.name) : source.name, revision: files?.revision };
  const trainedIn = resumeDir ?? source.adapterDir ?? files?.dir;
  const mismatch = trainedIn === undefined ? undefined : promptMismatch(trainedIn, prompt);
  if (mismatch) warn('prompt', mismatch);
  const saver = new Saver(run, stage, base, policy, graph.instances, prompt, division.trained);
  const started = { facts: fromStart ? undefined : facts, settings, changesInRollouts: changesInRollouts(graph.instances) };
  return { trainer, splits, saver, recorder: new StageRecorder(run, stage, trainer, saver, started) };
}

/**
 * Starts a stage, hands it to `work`, and disposes it. If it ends between two steps, for whatever reason, the last one is saved.
 * A stop does not wait for work that can be dropped: disposing is what ends that.
 */
export async function runStage(run: RunRecord, stage: Stage, source: ModelSource, work: StageWork, options: StageOptions): Promise<void> {
  run.signal.throwIfAborted();
  const open = { revision: source.revision, onProgress: run.display.download };
  const over = new AbortController();
  const host = { run, stage, signal: over.signal, evaluation: options.evaluation };
  const graph = new Graph(stage.config, run.recipe.plugins, () => openModel(source.name, open), runContext(host));
  const teacher = new StageTeacher(host);
  let started: Started | undefined;
  const isDroppable = (): boolean => started?.recorder.droppable ?? true;
  const stop = (): void => {
    if (isDroppable()) over.abort(run.signal.reason);
    else run.display.note('stopping once this step is saved; Ctrl-C again stops at once');
  };
  run.signal.addEventListener('abort', stop);
  try {
    const working = untilAborted(over.signal, async () => {
      started = await start(host, source, graph, teacher, options);
      await work(started.trainer, started.splits, started.recorder);
    });
    await untilTerminated(working, isDroppable);
    await started?.recorder.loggers?.close('completed');
  } catch (error) {
    over.abort(error);
    if (started) await untilTerminated(started.saver.rescue(error)).catch(() => undefined);
    await started?.recorder.loggers?.close(run.statusAfter(error));
    throw error;
  } finally {
    run.signal.removeEventListener('abort', stop);
    over.abort();
    const errors = await Promise.all([graph, teacher].map((each) => disposeInTime(each, run.signal)));
    for (const error of errors.flat()) run.display.note(`warning: a plugin failed to stop: ${messageOf(error)}`);
  }
}

export function noticesOf(display: Display, warn: Notices['warn']): Notices {
  return { note: (text) => display.note(text), status: (text) => display.setAside(text), warn };
}
