// `recipe doctor`: checks the config and the machine, then makes a dry run of each stage in a temporary folder, to find what would waste
// the real run.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import compact from 'lodash/compact.js';
import { listen, type BrowserEvent } from '../../base/browser-events.js';
import { untilAborted } from '../../base/deadline.js';
import { Display } from '../../base/display.js';
import { messageOf, RecipeError } from '../../base/errors.js';
import { ConfigError, problemText } from '../../config/problem.js';
import { openModel } from '../../model/hub/open.js';
import { checkRecipe, type Report } from '../../recipe/check/index.js';
import { parentOf } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { planBatch } from '../../train/batch.js';
import { planChecked } from '../../train/memory/plan.js';
import { claimed, givenDestination } from '../folder/layout.js';
import { RunRecord } from '../record.js';
import { checkThenFetch, sourceFor, type RunOptions } from '../run.js';
import { planText } from '../stage/progress-text.js';
import { runStage, type StageWork } from '../stage/stage.js';
import { TaskSurvey } from '../stage/task-survey.js';
import { dryRun, dryRunConfig, examineDisk, secondsOf } from './dry-run.js';
import { examineEpisodes, sampleText } from './episode-findings.js';
import { finding, type Diagnosis, type Finding, type StageDiagnosis } from './findings.js';
import { serverCommands } from './servers.js';

/** The trainer's warnings that the examination of episodes puts better. */
const SUPERSEDED = /^(truncated|unparseable|masked|skipped|no signal)/;

function browserFindings(events: readonly BrowserEvent[]): Finding[] {
  const launched = events.find((event) => event.type === 'launched');
  const glyphs = events.find((event) => event.type === 'glyphs');
  return compact([
    launched && finding('browser', 'ok', `${launched.version}, ${launched.path}`),
    glyphs && finding('glyphs', 'ok', `the page can draw all ${glyphs.characters} characters that were tried`),
  ]);
}

/** A fault in the config itself is thrown, as every verb throws it. */
async function examineConfig(recipe: Recipe, findings: Finding[], display: Display, signal: AbortSignal): Promise<Report> {
  const report = await checkThenFetch((open) => checkRecipe(recipe, open), display, signal);
  if (report.errors.length > 0) throw new ConfigError([...report.errors, ...report.obstacles]);
  if (report.warnings.length === 0) findings.push(finding('config', 'ok', 'every key is known, and has an effect'));
  for (const problem of report.warnings) findings.push(finding('config', 'warning', problemText(problem)));
  for (const problem of report.obstacles) findings.push(finding('machine', 'fatal', problemText(problem)));
  // The plan is of use before the env is installed, too. It takes only the model's small files.
  const isPending = report.obstacles.length > 0 && report.unopened.length > 0;
  const fetched = (): Promise<Report> => checkRecipe(recipe, ({ name, revision }) => openModel(name, { revision }).catch(() => undefined));
  const checked = isPending ? await untilAborted(signal, fetched) : report;
  const { stages, unopened } = checked;
  for (const name of unopened) findings.push(finding('memory', 'warning', `no plan, since ${name} cannot be fetched`));
  for (const check of stages) {
    const plan = await planChecked(check);
    if (!plan) continue;
    if (plan.fault && findings.every(({ text }) => text !== plan.fault)) findings.push(finding('machine', 'fatal', plan.fault));
    const label = stages.length > 1 ? `stage ${check.stage.name}: ` : '';
    findings.push(finding('memory', plan.fits ? 'ok' : 'fatal', label + plan.text.replace(/^memory: /, '')));
  }
  return checked;
}

/** Gives the bytes of disk that the stages so far need. */
async function examineStage(run: RunRecord, survey: TaskSurvey, stage: Stage, found: StageDiagnosis, taken: number): Promise<number> {
  const parent = parentOf(run.recipe, stage);
  const untrained = parent && parent.config.grpo.max_num_steps > 0 ? parent.name : undefined;
  const config = survey.configOf(stage);
  let needed = taken;
  const work: StageWork = async (trainer, splits, recorder) => {
    const { slots, policy } = trainer;
    const sampled = slots.objective.learnsFrom === 'rollouts';
    if (!slots.sampler.served) {
      const disk = examineDisk(trainer, config, taken);
      needed = disk.taken;
      found.findings.push(finding('device', 'ok', slots.backend.description), disk.finding);
    }
    const plan = planBatch(config, splits.train, sampled ? config.grpo.num_generations_per_prompt : 1);
    if (config.grpo.max_num_steps > 0) found.plan = planText(plan, config, slots);

    const trial = await dryRun(trainer, splits, stage === run.recipe.stages.at(-1) ? undefined : recorder);
    found.findings.push(...examineEpisodes(config, trial, slots, untrained));
    found.sample = sampleText(trial.episodes, policy.chat);
    found.seconds = secondsOf(config, plan, splits, trial);
  };
  await runStage(run, stage, sourceFor(run, stage), work, { survey });
  return needed;
}

/** It stops at a stage that cannot be played. */
export async function examine(recipe: Recipe, { signal = new AbortController().signal, progress }: RunOptions = {}): Promise<Diagnosis> {
  const display = new Display(progress);
  const findings: Finding[] = [];
  const { stages: checks } = await examineConfig(recipe, findings, display, signal);
  const diagnosis: Diagnosis = { findings, stages: [], servers: await serverCommands(recipe, checks) };
  if (findings.some(({ grade }) => grade === 'fatal')) return diagnosis;
  if (recipe.config.run.dir !== null) givenDestination(recipe.config.run.dir, recipe.plugins);

  const stages = recipe.stages.map((stage) => ({ ...stage, config: dryRunConfig(stage.config) }));
  const dir = mkdtempSync(join(tmpdir(), 'recipe-doctor-'));
  const remove = (): void => rmSync(dir, { recursive: true, force: true });
  const run = new RunRecord({ ...recipe, stages }, claimed(dir), new Display(), signal);
  const survey = new TaskSurvey(run, { recipe, stages: recipe.stages, checkpointOf: () => undefined });
  const events: BrowserEvent[] = [];
  const stopListening = listen((event) => events.push(event));
  process.on('exit', remove);
  try {
    let taken = 0;
    for (const stage of stages) {
      const found: StageDiagnosis = { name: stage.name, findings: [] };
      diagnosis.stages.push(found);
      display.note(`dry run of stage ${stage.name}`);
      try {
        taken = await examineStage(run, survey, stage, found, taken);
      } catch (error) {
        signal.throwIfAborted();
        const text = error instanceof Error && !(error instanceof RecipeError) ? error.stack! : messageOf(error);
        found.findings.push(finding('dry run', 'fatal', text));
        break;
      } finally {
        found.findings.unshift(...browserFindings(events.splice(0)));
        const warnings = run.warningsOf(stage).filter(({ topic }) => !SUPERSEDED.test(topic));
        found.findings.push(...warnings.map(({ topic, message }) => finding(topic, 'warning', message)));
      }
    }
    return diagnosis;
  } finally {
    stopListening();
    process.off('exit', remove);
    remove();
  }
}
