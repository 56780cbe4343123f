// `recipe validate`: all that can be said of a recipe before anything starts. stage.ts checks each stage; what spans stages is here.
import { isDeepStrictEqual } from 'node:util';
import { Display, type Output } from '../../base/display.js';
import { childOf, entriesIn, historyOf, nodeAt, pathText } from '../../config/node.js';
import { ConfigError, problemText, type Problem } from '../../config/problem.js';
import { closest } from '../../config/suggest.js';
import { isCommit } from '../../model/hub/cache.js';
import { findModel } from '../../model/hub/open.js';
import type { Lora } from '../../model/lora/adapter.js';
import { holdsSeveral } from '../../plugin/slots.js';
import { Catalog, CONFIG_SCHEMA, isSlot, schemaAt } from '../catalog.js';
import { acrossStages, byPlace, isSameSource } from '../composition.js';
import { leavesOf } from '../keys.js';
import { parentOf, type ModelSource } from '../lineage.js';
import { openRecipe, type LoadOptions, type Recipe, type Stage } from '../load.js';
import { blame } from './blame.js';
import { ifKnown } from './invalid-values.js';
import { settingsWithoutEffect, undoneOverrides } from './no-effect.js';
import { readable, StageCheck, type ModelOpener } from './stage.js';

export interface Report {
  readonly errors: readonly Problem[];
  readonly warnings: readonly Problem[];
  /** Why a sound recipe cannot start on this machine. */
  readonly obstacles: readonly Problem[];
  /** The models that were not to be had, and so were not checked. */
  readonly unopened: readonly string[];
  readonly stages: readonly StageCheck[];
}

const withoutDownload: ModelOpener = ({ name, revision }) => findModel(name, { revision });

function adapterErrors(recipe: Recipe, checks: readonly StageCheck[]): Problem[] {
  const errors: Problem[] = [];
  const saved = new Map<Stage | undefined, Lora['adapter']>();
  for (const check of checks.filter((each) => each.slots.lora && !each.isFaulty('lora'))) {
    const { stage, slots, derivation } = check;
    ifKnown(() => {
      const parent = parentOf(recipe, stage);
      const continued = saved.get(parent);
      if (continued && !isDeepStrictEqual(continued, slots.lora!.adapter)) {
        const keys = leavesOf(childOf(derivation.tree, 'lora')!, ['lora']).map(([path]) => pathText(path));
        errors.push({
          origin: blame(recipe, derivation.tree, keys),
          message: `stage ${stage.name} continues the adapter of stage ${parent!.name}, but has other lora settings`,
          hint: 'give both stages the same',
        });
      }
      saved.set(stage, stage.config.grpo.max_num_steps > 0 ? slots.lora!.adapter : continued);
    });
  }
  return errors;
}

/** A commit that was written beside one model's name, and outlives that name. */
function staleRevision({ derivation, noEffects, errors }: StageCheck): Problem[] {
  const revision = nodeAt(derivation.tree, ['policy', 'revision']);
  const names = historyOf(nodeAt(derivation.tree, ['policy', 'model_name']));
  const [pinned, current] = [names.findLast(({ origin }) => isSameSource(origin, revision?.origin)), names.at(-1)];
  if (!pinned || !isCommit(String(revision!.value)) || pinned.value === current!.value || pinned.interpolation) return [];
  if (errors.length > 0 || noEffects.some(({ keys }) => keys.includes('policy.revision'))) return [];
  const message = `policy.revision still names a commit of ${pinned.value}, though the model is ${current!.value}`;
  return [{ origin: current!.origin, message, hint: "set policy.revision to null, or to one of this model's commits" }];
}

/** A key of `paper.sources` that no config can have would always be listed as a departure. */
function unknownSources({ composition, plugins }: Recipe): Problem[] {
  const sources = nodeAt(composition.base.tree, ['paper', 'sources']);
  const catalog = new Catalog(plugins);
  return entriesIn(sources).flatMap(([key, { origin }]): Problem[] => {
    const path = String(key).replace(/^stages\.[^.]+\./, '').split('.');
    const [section] = path;
    if (section === 'vars' || [...composition.stages.values()].some(({ tree }) => nodeAt(tree, path))) return [];
    // The paper's plugin may not be installed, and then its options are not known.
    if (isSlot(section) && (holdsSeveral(section) || catalog.taking(section, path.slice(1)).length > 0)) return [];
    const outer = isSlot(section) ? catalog.of(section).map(({ schema }) => schema) : [schemaAt(CONFIG_SCHEMA, path.slice(0, -1))];
    const near = closest(path.at(-1)!, outer.flatMap((schema) => Object.keys(schema?.properties ?? {})));
    if (near === path.at(-1) || (isSlot(section) && near === undefined)) return [];
    return [{ origin, message: `paper.sources names ${key}, which is not a known key`, hint: near && `did you mean ${near}?` }];
  });
}

/** Checks a recipe, or a draft with faults, as far as can be done without starting a plugin. By default it downloads nothing. */
export async function checkRecipe(draft: Recipe, open: ModelOpener = withoutDownload): Promise<Report> {
  const recipe = readable(draft);
  const stages: StageCheck[] = [];
  for (const stage of recipe.stages) stages.push(await new StageCheck(recipe, stage, open).run());
  const gather = (pick: (check: StageCheck) => readonly Problem[]): Problem[] => {
    return acrossStages(new Map(stages.map((check) => [check.stage.name, pick(check)])));
  };
  const { problems } = recipe.composition;
  const warnings = [
    ...gather((check) => check.warnings),
    ...stages.flatMap(staleRevision).slice(0, 1),
    ...settingsWithoutEffect(recipe, stages),
    ...(problems.length === 0 ? [...undoneOverrides(recipe), ...unknownSources(recipe)] : []),
  ];
  return {
    errors: [...problems, ...gather((check) => check.errors), ...adapterErrors(recipe, stages)].toSorted(byPlace),
    warnings: warnings.toSorted(byPlace),
    obstacles: gather((check) => check.obstacles),
    unopened: [...new Set(stages.flatMap((check) => check.unopened ?? []))],
    stages,
  };
}

/** The stage as `recipe eval` runs it: it evaluates, and takes no step. */
export function evaluatingOnly(stage: Stage): Stage {
  return { ...stage, config: { ...stage.config, grpo: { ...stage.config.grpo, max_num_steps: 0, val_at_start: true } } };
}

/** The checks that bear on evaluating `source` with a stage's settings. */
export async function checkEvaluation(
  recipe: Recipe,
  stage: Stage,
  source: ModelSource,
  open: ModelOpener = withoutDownload,
): Promise<Report> {
  const evaluating = evaluatingOnly(stage);
  const stages = recipe.stages.map((each) => (each === stage ? evaluating : each));
  const check = await new StageCheck({ ...recipe, stages }, evaluating, () => open(source)).run();
  const { errors, warnings, obstacles, unopened } = check;
  return { errors, warnings, obstacles, unopened: unopened === undefined ? [] : [source.name], stages: [check] };
}

/** Like `loadRecipe`, but a recipe that is refused is refused with all that `checkRecipe` finds. Its warnings go to `progress`. */
export async function loadToRun(ref: string, overrides: readonly string[], options: LoadOptions & { progress?: Output }): Promise<Recipe> {
  const draft = (await openRecipe(ref, options)).draft(overrides);
  if (draft.composition.problems.length === 0) return draft;
  const { errors, warnings, obstacles } = await checkRecipe(draft);
  for (const warning of warnings) new Display(options.progress).note(`warning: ${problemText(warning)}`);
  throw new ConfigError([...errors, ...obstacles]);
}
