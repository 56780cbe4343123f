// `recipe run --resume` and `--from`: going on from a checkpoint, in the run's own folder or in a copy of what led up to it. Overrides are
// allowed unless they contradict the steps that have been taken.
import { constants, cpSync, existsSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDiskFull, namesIn } from '../base/disk.js';
import { Display } from '../base/display.js';
import { InputError } from '../base/errors.js';
import { lockFolderWhenFree } from '../base/folder-lock.js';
import { counted } from '../base/format.js';
import { differencesText, overriddenIn, type StageDifference } from '../recipe/differences.js';
import { lineageOf, stepsBefore } from '../recipe/lineage.js';
import type { Recipe } from '../recipe/load.js';
import { LOCK, readLockFile, SWEEP } from '../recipe/lock-file.js';
import { checkpointFolders, lastIntact, openCheckpoint, pathInRun, type Checkpoint } from './checkpoints/checkpoint.js';
import { locateCheckpoint, namesMovedModel, runOf, stageOf } from './checkpoints/locate.js';
import { screenshotsIn } from './folder/episodes.js';
import { generatedFile } from './folder/generated-tasks.js';
import { CHECKPOINTS, claimed, diskFull, EPISODES, METRICS, newDestination, SUMMARY, TASKS, type Destination } from './folder/layout.js';
import { readSummary } from './folder/summary.js';
import { RunRecord, type RunResult } from './record.js';
import { trainStages, type Load, type RunOptions } from './run.js';

const COPIED = [CHECKPOINTS, EPISODES, TASKS, METRICS, SUMMARY];

/** What a branch needs to stand alone: its checkpoint, the last of each earlier stage, the figures, evaluations and generated tasks. */
function inheritance(runDir: string, recipe: Recipe, { record }: Checkpoint): string[] {
  const steps = [record.step, ...recipe.stages.map((stage) => stepsBefore(recipe, stage)).filter((step) => step < record.step)];
  const evaluations = namesIn(join(runDir, EPISODES)).filter((name) => /^eval-.*(-before|-after|\.outcomes)\.jsonl$/.test(name));
  const screenshots = evaluations.flatMap((name) => screenshotsIn(join(runDir, EPISODES, name)));
  const checkpoints = checkpointFolders(runDir).filter(({ step }) => steps.includes(step)).map(pathInRun);
  const tasks = recipe.stages.map(({ name }) => generatedFile('', name));
  return [...checkpoints, ...[...evaluations, ...new Set(screenshots)].map((name) => join(EPISODES, name)), ...tasks, METRICS, SUMMARY];
}

/** A new folder that is filled from another run's when it is claimed. */
function branchDestination(destination: Destination, runDir: string, recipe: Recipe, checkpoint: Checkpoint): Destination {
  return {
    claim() {
      const claim = destination.claim();
      // A branch that is refused never writes its lock file.
      const release = (): void => {
        const isRefused = !existsSync(join(claim.dir, LOCK));
        for (const name of isRefused ? COPIED : []) rmSync(join(claim.dir, name), { recursive: true, force: true });
        claim.release();
      };
      try {
        for (const path of inheritance(runDir, recipe, checkpoint).filter((each) => existsSync(join(runDir, each)))) {
          cpSync(join(runDir, path), join(claim.dir, path), { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
        }
      } catch (error) {
        release();
        throw error;
      }
      return { dir: claim.dir, release };
    },
  };
}

/** What a checkpoint's weights and optimizer state were made with. */
const FIXED_KEYS = /^(policy\.(model_name|revision|from_scratch)|lora|optimizer\.plugin)(\.|$)/;

/** Refuses what would contradict the steps that have been taken. */
async function checkChanges(recipe: Recipe, own: Recipe, changes: readonly StageDifference[], checkpoint: Checkpoint): Promise<void> {
  const { stage: current, stage_step: done } = checkpoint.record;
  const begun = own.stages.slice(0, own.stages.indexOf(stageOf(own, checkpoint)) + 1);
  for (const [index, { name, from }] of begun.entries()) {
    const stage = recipe.stages[index];
    if (stage?.name === name && stage.from === from) continue;
    throw new InputError(`stage ${name} has begun, so it must keep its place and its from`);
  }
  for (const change of changes.filter(({ stage }) => begun.some(({ name }) => name === stage))) {
    const { stage, key, value } = change;
    if (FIXED_KEYS.test(key) && !(await namesMovedModel(change))) {
      const instead = `train anew with \`recipe run ${own.file} [overrides]\``;
      throw new InputError(`${key} cannot change, since ${checkpoint.dir} was trained with it\n  ${instead}`);
    }
    if (key !== 'grpo.max_num_steps') continue;
    if (stage !== current) {
      const target = `stages.${own.stages.at(-1)!.name}.${key}=${String(value)}`;
      throw new InputError(`${key} cannot change in stage ${stage}, which has ended\n  name the stage that it is for, as in ${target}`);
    }
    if (Number(value) < done) {
      const instead = 'to go on from an earlier checkpoint, use `recipe run --from <checkpoint>`';
      throw new InputError(`${key} is ${String(value)}, but stage ${stage} has taken ${counted(done, 'step')} already\n  ${instead}`);
    }
  }
}

/** Checks the last checkpoints of the ended stages that the others start from. */
async function checkAncestors(dir: string, recipe: Recipe, { record }: Checkpoint): Promise<void> {
  const reached = recipe.stages.findIndex(({ name }) => name === record.stage);
  const needed = new Set<string>();
  for (const stage of recipe.stages.slice(reached)) {
    const parent = lineageOf(recipe, stage.name).slice(1).find(({ config }) => config.grpo.max_num_steps > 0);
    if (!parent || recipe.stages.indexOf(parent) >= reached) continue;
    needed.add(`step-${stepsBefore(recipe, parent) + parent.config.grpo.max_num_steps}`);
  }
  // The set grows while it is walked.
  for (const name of needed) {
    const { base } = (await openCheckpoint(join(dir, pathInRun({ dir: name })))).record;
    if (base && 'checkpoint' in base) needed.add(base.checkpoint);
  }
}

/** The run's recipe with the overrides, if it can go on from `checkpoint` so. */
async function reopen(
  dir: string,
  overrides: readonly string[],
  load: Load,
  checkpoint: Checkpoint | undefined,
): Promise<{ recipe: Recipe; own: Recipe; changes: StageDifference[]; isSame: boolean }> {
  const own = await load(join(dir, LOCK), []);
  const recipe = overrides.length > 0 ? await load(join(dir, LOCK), overrides) : own;
  const kept = own.stages.filter(({ name }) => recipe.stages.some((stage) => stage.name === name));
  const changes = kept.flatMap((stage) => overriddenIn(stage, recipe, own));
  if (checkpoint) await checkChanges(recipe, own, changes, checkpoint);
  const names = ({ stages }: Recipe): string => stages.map(({ name, from }) => `${name}<${from}`).join();
  return { recipe, own, changes, isSame: changes.length === 0 && names(recipe) === names(own) };
}

function announce(display: Display, { stages }: Recipe, changes: readonly StageDifference[]): void {
  const rows = changes.map((change) => (stages.length > 1 ? { ...change, key: `stages.${change.stage}.${change.key}` } : change));
  if (rows.length > 0) display.note(`these settings differ from the run's\n${differencesText(rows, 'from here on', 'until now')}`);
}

/** The override that extends the last stage. */
function moreSteps({ stages }: Recipe): string {
  const { name, config } = stages.at(-1)!;
  return `${stages.length > 1 ? `stages.${name}.` : ''}grpo.max_num_steps=<more than ${config.grpo.max_num_steps}>`;
}

function checkIsTraining(dir: string): void {
  if (existsSync(join(dir, SWEEP))) throw new InputError(`${dir} holds a sweep\n  run its command again: that resumes its points`);
  const run = runOf(dir);
  if (run) throw new InputError(`${dir} is a checkpoint\n  resume its run with --resume ${run}, or branch from it with --from`);
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw new InputError(`there is no run folder ${dir}`);
  if (!existsSync(join(dir, LOCK))) {
    const finding = `${dir} has no ${LOCK}: it is no run folder, or its run was ended before it began`;
    throw new InputError(`${finding}\n  give the first command again`);
  }
  const { lock } = readLockFile(join(dir, LOCK));
  if (lock?.evaluated) throw new InputError(`${dir} holds an evaluation\n  give the \`recipe eval\` command again`);
}

async function resumeLocked(dir: string, overrides: readonly string[], load: Load, options: RunOptions): Promise<RunResult> {
  const display = new Display(options.progress);
  const summary = readSummary(dir);
  const { checkpoint, damaged } = await lastIntact(dir);
  const { recipe, own, changes, isSame } = await reopen(dir, overrides, load, checkpoint);
  const given = recipe.config.run.dir;
  if (given !== null && resolve(given) !== dir) {
    throw new InputError('a run is resumed in its own folder, so run.dir cannot be set\n  branch into another with --from <checkpoint>');
  }
  if (summary?.status === 'completed' && isSame && damaged.length === 0) {
    display.note(`this run has finished; to train it further, add ${moreSteps(recipe)}`);
    return { dir, summary };
  }
  if (!checkpoint && (damaged.length > 0 || summary?.stages.some((stage) => stage.checkpoint))) {
    const findings = damaged.map((each) => `\n  ${pathInRun(each)}: ${each.finding}`).join('');
    const instead = `copy one back, or train anew in another folder with \`recipe run ${join(dir, LOCK)}\``;
    throw new InputError(`no intact checkpoint is left in ${dir}${findings}\n  ${instead}`);
  }
  if (checkpoint) await checkAncestors(dir, recipe, checkpoint);

  announce(display, recipe, changes);
  const run = new RunRecord(recipe, claimed(dir), display, options.signal);
  const prepare = (): void => {
    run.continueFrom({ lock: readLockFile(join(dir, LOCK)).lock, summary, checkpoint, damaged, changes });
    display.note(`resuming from ${checkpoint ? pathInRun(checkpoint) : 'the start, since no checkpoint was saved'}`);
  };
  return trainStages(run, prepare, own);
}

/** Goes on with the run in a folder, from its last intact checkpoint. A run that has finished is left as it is. */
export async function resumeRun(path: string, overrides: readonly string[], load: Load, options: RunOptions = {}): Promise<RunResult> {
  const dir = resolve(path);
  checkIsTraining(dir);
  const display = new Display(options.progress);
  const release = await lockFolderWhenFree(dir, (text) => display.note(text), options.signal).catch((error: unknown) => {
    throw isDiskFull(error) ? diskFull(dir) : error;
  });
  try {
    return await resumeLocked(dir, overrides, load, options);
  } finally {
    release();
  }
}

/** Starts a new run as a copy of another at one of its checkpoints, and goes on from there. The other is only read. */
export async function branchRun(path: string, overrides: readonly string[], load: Load, options: RunOptions = {}): Promise<RunResult> {
  const display = new Display(options.progress);
  const { runDir, checkpoint } = await locateCheckpoint(path, display);
  const { recipe, own, changes } = await reopen(runDir, overrides, load, checkpoint);
  const last = recipe.stages.at(-1)!;
  if (checkpoint.record.step === stepsBefore(recipe, last) + last.config.grpo.max_num_steps) {
    throw new InputError(`no step is left after ${checkpoint.dir}\n  add ${moreSteps(recipe)}`);
  }
  await checkAncestors(runDir, recipe, checkpoint);

  announce(display, recipe, changes);
  const run = new RunRecord(recipe, branchDestination(newDestination(recipe), runDir, recipe, checkpoint), display, options.signal);
  const prepare = (): void => {
    run.continueFrom({ lock: { ...readLockFile(join(runDir, LOCK)).lock, branched_from: checkpoint.dir }, checkpoint, changes });
    display.note(`branching from ${checkpoint.dir}`);
  };
  return trainStages(run, prepare, own);
}
