import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { untilAborted } from '../../base/abort.js';
import { listen, type BrowserEvent } from '../../base/browser-events.js';
import { Display } from '../../base/display.js';
import { messageOf, RecipeError } from '../../base/errors.js';
import { ConfigError, problemText } from '../../config/problem.js';
import { openModel } from '../../model/hub/open.js';
import { checkRecipe, type Report } from '../../recipe/check/index.js';
import { parentOf } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { planBatch } from '../../train/batch.js';
import { planChecked } from '../../train/memory/plan.js';
import { givenDestination } from '../folder/layout.js';
import { RunRecord } from '../record.js';
import { checkThenFetch, sourceFor, type RunOptions } from '../run.js';
import { planText } from '../stage/progress-text.js';
import { runStage, type StageWork } from '../stage/stage.js';
import { TaskSurvey } from '../stage/task-survey.js';
import { dryRun, dryRunConfig, examineDisk, secondsOf } from './dry-run.js';
import { examineEpisodes, sampleText } from './episodes.js';
import type { Diagnosis, Finding, StageDiagnosis } from './findings.js';
import { serverCommands } from './servers.js';

/** The trainer's warnings that the examination of episodes puts better. */
const SUPERSEDED = /^(truncated|unparseable|masked|skipped|no signal)/;

function browserFindings(events: readonly BrowserEvent[]): Finding[] {
  const launched = events.find((event) => event.type === 'launched');
  const glyphs = events.find((event) => event.type === 'glyphs');
  return [
    ...(launched ? [{ topic: 'browser', grade: 'ok', text: `${launched.version}, ${launched.path}` } as const] : []),
    ...(glyphs
      ? [{ topic: 'glyphs', grade: 'ok', text: `the page can draw all ${glyphs.characters} characters that were tried` } as const]
      : []),
  ];
}

/** Says whether the recipe can start. A fault in the config itself is thrown, as every verb throws it. */
async function examineConfig(recipe: Recipe, { findings, servers }: Diagnosis, display: Display, signal: AbortSignal): Promise<boolean> {
  const report = await checkThenFetch((open) => checkRecipe(recipe, open), display, signal);
  if (report.errors.length > 0) throw new ConfigError([...report.errors, ...report.obstacles]);
  if (report.warnings.length === 0) findings.push({ topic: 'config', grade: 'ok', text: 'every key is known, and has an effect' });
  for (const problem of report.warnings) findings.push({ topic: 'config', grade: 'warning', text: problemText(problem) });
  for (const problem of report.obstacles) findings.push({ topic: 'machine', grade: 'fatal', text: problemText(problem) });
  // The plan is of use before the env is installed, too. It takes only the model's small files.
  const isPending = report.obstacles.length > 0 && report.unopened.length > 0;
  const fetched = (): Promise<Report> => checkRecipe(recipe, ({ name, revision }) => openModel(name, { revision }).catch(() => undefined));
  const { stages, unopened } = isPending ? await untilAborted(signal, fetched) : report;
  for (const name of unopened) findings.push({ topic: 'memory', grade: 'warning', text: `no plan, since ${name} cannot be fetched` });
  servers.push(...(await serverCommands(recipe, stages)));
  for (const check of stages) {
    const plan = await planChecked(check);
    if (!plan) continue;
    if (plan.fault && findings.every(({ text }) => text !== plan.fault))
      findings.push({ topic: 'machine', grade: 'fatal', text: plan.fault });
    const label = stages.length > 1 ? `stage ${check.stage.name}: ` : '';
    findings.push({ topic: 'memory', grade: plan.fits ? 'ok' : 'fatal', text: label + plan.text.replace(/^memory: /, '') });
  }
  return findings.every(({ grade }) => grade !== 'fatal');
}

/** Gives the bytes of disk that the stages so far need. */
async function examineStage(run: RunRecord, survey: TaskSurvey, stage: Stage, exam: StageDiagnosis, taken: number): Promise<number> {
  const parent = parentOf(run.recipe, stage);
  const premature = parent && parent.config.grpo.max_num_steps > 0 ? parent.name : undefined;
  const config = survey.configOf(stage);
  let needed = taken;
  const work: StageWork = async (trainer, splits, recorder) => {
    const { slots, policy } = trainer;
    const sampled = slots.objective.learnsFrom === 'rollouts';
    if (!slots.sampler.served) {
      const disk = examineDisk(trainer, config, taken);
      needed = disk.taken;
      exam.findings.push({ topic: 'device', grade: 'ok', text: slots.backend.description }, disk.finding);
    }
    const plan = planBatch(config, splits.train, sampled ? config.grpo.num_generations_per_prompt : 1);
    if (config.grpo.max_num_steps > 0) exam.plan = planText(plan, config, sampled);

    const rehearsal = await dryRun(trainer, splits, stage === run.recipe.stages.at(-1) ? undefined : recorder);
    exam.findings.push(...examineEpisodes(config, rehearsal, sampled, premature));
    exam.sample = sampleText(rehearsal.episodes, policy.chat);
    exam.seconds = secondsOf(config, plan, splits, rehearsal);
  };
  await runStage(run, stage, sourceFor(run, stage), work, { survey });
  return needed;
}

/** Rehearses each stage in a temporary folder, and stops at one that cannot be played. */
export async function examine(recipe: Recipe, { signal = new AbortController().signal, progress }: RunOptions = {}): Promise<Diagnosis> {
  const display = new Display(progress);
  const exam: Diagnosis = { findings: [], stages: [], servers: [] };
  if (!(await examineConfig(recipe, exam, display, signal))) return exam;
  if (recipe.config.run.dir !== null) givenDestination(recipe.config.run.dir);

  const stages = recipe.stages.map((stage) => ({ ...stage, config: dryRunConfig(stage.config) }));
  const dir = mkdtempSync(join(tmpdir(), 'recipe-doctor-'));
  const remove = (): void => rmSync(dir, { recursive: true, force: true });
  const run = new RunRecord({ ...recipe, stages }, { claim: () => ({ dir, release() {} }) }, new Display(), signal, stages.at(-1)!);
  const survey = new TaskSurvey(run, { recipe, stages: recipe.stages, checkpointOf: () => undefined });
  const events: BrowserEvent[] = [];
  const stopListening = listen((event) => events.push(event));
  process.on('exit', remove);
  try {
    let taken = 0;
    for (const stage of stages) {
      const stageExam: StageDiagnosis = { name: stage.name, findings: [] };
      exam.stages.push(stageExam);
      display.note(`rehearsing stage ${stage.name}`);
      try {
        taken = await examineStage(run, survey, stage, stageExam, taken);
      } catch (error) {
        signal.throwIfAborted();
        const text = error instanceof Error && !(error instanceof RecipeError) ? error.stack! : messageOf(error);
        stageExam.findings.push({ topic: 'rehearsal', grade: 'fatal', text });
        break;
      } finally {
        stageExam.findings.unshift(...browserFindings(events.splice(0)));
        const warnings = run.warningsOf(stage).filter(({ topic }) => !SUPERSEDED.test(topic));
        stageExam.findings.push(...warnings.map(({ topic, message }) => ({ topic, grade: 'warning', text: message }) as const));
      }
    }
    return exam;
  } finally {
    stopListening();
    process.off('exit', remove);
    remove();
  }
}
