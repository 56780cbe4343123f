// Takes a run folder back to the moment at which a checkpoint was saved. Being killed halfway does no harm: it can be done again.
import { existsSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { namesIn } from '../../base/disk.js';
import { stepsBefore } from '../../recipe/lineage.js';
import type { Recipe } from '../../recipe/load.js';
import { checkpointFolders, type Checkpoint } from '../checkpoints/checkpoint.js';
import { evaluationName } from './episodes.js';
import { generatedFile } from './generated-tasks.js';
import { CHECKPOINTS, EPISODES, METRICS } from './layout.js';
import { lengthUpTo, readMetrics } from './metrics.js';
import { noEvaluations, readSummary, type StageSummary } from './summary.js';

/** A checkpoint after the one to go on from is damaged. It is kept, under a name that nothing reads. */
function setAside(dir: string, step: number): void {
  const parent = join(dir, CHECKPOINTS);
  for (const name of namesIn(parent)) if (/^\.(partial|removed)-/.test(name)) rmSync(join(parent, name), { recursive: true, force: true });
  for (const later of checkpointFolders(dir).filter((each) => each.step > step)) {
    const aside = join(parent, `damaged-${basename(later.dir)}`);
    rmSync(aside, { recursive: true, force: true });
    renameSync(later.dir, aside);
  }
}

function renameEvaluation(dir: string, from: string, to: string): void {
  for (const ending of ['.jsonl', '.outcomes.jsonl']) {
    if (existsSync(join(dir, EPISODES, from + ending))) renameSync(join(dir, EPISODES, from + ending), join(dir, EPISODES, to + ending));
  }
}

function removeLaterEpisodes(dir: string, step: number, stages: readonly StageSummary[]): void {
  const kept = stages.flatMap(({ name, eval: made }) => {
    const ends = (['before', 'after'] as const).filter((when) => made[when]);
    return [...ends, ...made.periodic.map((each) => each.step)].map((when) => evaluationName(name, when));
  });
  for (const name of namesIn(join(dir, EPISODES))) {
    const evaluation = /^(eval-.*?)(\.outcomes)?\.jsonl$/.exec(name)?.[1];
    const isLater = evaluation === undefined ? Number(/^step-(\d+)\.jsonl$/.exec(name)?.[1]) > step : !kept.includes(evaluation);
    if (isLater || name.endsWith('.partial')) rmSync(join(dir, EPISODES, name));
  }
}

export interface Rewind {
  readonly stages: StageSummary[];
  /** Until this is called, the folder is as it was. */
  apply(): void;
}

/**
 * Gives the summaries of the stages that had begun at `checkpoint`, or at the start without one. Evaluations of those very weights stay,
 * though they were made later, unless their stage has taken no step yet and is among those whose settings have `changed`.
 */
export function rewind(dir: string, recipe: Recipe, checkpoint: Checkpoint | undefined, changed: ReadonlySet<string>): Rewind {
  const step = checkpoint?.record.step ?? 0;
  const recorded = readSummary(dir)?.stages ?? [];
  const lines = readMetrics(dir).filter((line) => line.step <= step);
  const extended: string[] = [];
  const reached = recipe.stages.findIndex(({ name }) => name === checkpoint?.record.stage);

  const stages: StageSummary[] = [];
  for (const [index, stage] of recipe.stages.entries()) {
    const { name, config } = stage;
    const old = recorded.find((each) => each.name === name);
    const earlier = stepsBefore(recipe, stage);
    if (earlier > step || (index > reached && (!old || changed.has(name)))) break;

    const steps = Math.min(config.grpo.max_num_steps, step - earlier);
    const { before, after, gain, periodic } = old?.eval ?? noEvaluations();
    const evaluations = { ...noEvaluations(), before, periodic: periodic.filter((each) => each.step <= step) };
    if (after && old!.steps === steps) {
      if (steps === config.grpo.max_num_steps) {
        Object.assign(evaluations, { after, gain });
      } else if (!periodic.some((each) => each.step === step)) {
        // The stage has been extended, so what was its end is now one step among others.
        evaluations.periodic.push({ step, ...after });
        extended.push(name);
      }
    }
    const updates = sumBy(lines, (line) => (line.stage === name ? line.optimizer_updates : 0));
    stages.push({ ...old, name, steps, optimizer_updates: updates, checkpoint: null, best: null, eval: evaluations });
  }
  // The run adds to `stages` and drops evaluations from it.
  const kept = structuredClone(stages);
  const apply = (): void => {
    const metrics = join(dir, METRICS);
    if (existsSync(metrics)) truncateSync(metrics, lengthUpTo(metrics, step));
    setAside(dir, step);
    for (const name of extended) renameEvaluation(dir, evaluationName(name, 'after'), evaluationName(name, step));
    removeLaterEpisodes(dir, step, kept);
    for (const { name } of recipe.stages.slice(kept.length)) rmSync(generatedFile(dir, name), { force: true });
  };
  return { stages, apply };
}
