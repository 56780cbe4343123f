// How the stages of a recipe descend from each other: which weights each starts from, and which earlier stages it may name.
import sumBy from 'lodash/sumBy.js';
import { InputError } from '../base/errors.js';
import { suggestion } from '../config/suggest.js';
import type { RunContext } from '../plugin/define.js';
import type { Recipe, Stage } from './load.js';
import { lockedRevision } from './lock-file.js';

/** The weights that a stage starts from. */
export interface ModelSource {
  /** What `openModel` takes. */
  readonly name: string;
  readonly revision?: string;
  readonly fromScratch?: boolean;
  /** An adapter to continue, on top of that model. */
  readonly adapterDir?: string;
}

/** The earlier stage whose result `stage` continues. Without `from` that is the previous one, unless it has another model. */
export function parentOf({ stages }: Recipe, stage: Stage): Stage | undefined {
  const earlier = stages.slice(0, stages.indexOf(stage));
  if (stage.from !== undefined) return earlier.find((each) => each.name === stage.from);
  const previous = earlier.at(-1);
  return previous?.config.policy.model_name === stage.config.policy.model_name ? previous : undefined;
}

/** The stage of that name, then each that it continues, nearest first. */
export function lineageOf(recipe: Recipe, name: string): Stage[] {
  const lineage: Stage[] = [];
  for (let stage = recipe.stages.find((each) => each.name === name); stage; stage = parentOf(recipe, stage)) lineage.push(stage);
  return lineage;
}

/** The stage that opens the model which `stage` goes back to. */
export function rootOf(recipe: Recipe, stage: Stage): Stage {
  const parent = parentOf(recipe, stage);
  return parent ? rootOf(recipe, parent) : stage;
}

/** The model that `stage` goes back to, before any training. */
export function untrainedSource(recipe: Recipe, stage: Stage): ModelSource {
  const { from, config } = rootOf(recipe, stage);
  const { model_name, revision, from_scratch } = config.policy;
  const name = from ?? model_name;
  const given = name === model_name ? revision : null;
  return { name, revision: given ?? lockedRevision(recipe.file, name), fromScratch: from_scratch };
}

/** The steps of the stages before this one. */
export function stepsBefore({ stages }: Recipe, stage: Stage): number {
  return sumBy(stages.slice(0, stages.indexOf(stage)), ({ config }) => config.grpo.max_num_steps);
}

export class NoRunYet extends Error {}

/** `key` is the option of `stage` that holds the name. */
export function earlierStage({ stages }: Recipe, stage: Stage, name: string, key: string): Stage {
  const names = stages.map((each) => each.name);
  const earlier = names.slice(0, names.indexOf(stage.name));
  if (earlier.includes(name)) return stages[names.indexOf(name)]!;
  const fault = names.includes(name) ? `does not come before stage ${stage.name}` : 'is not a stage of this recipe';
  const hint = suggestion(name, earlier, 'earlier stages') ?? 'put a stage before this one; with 0 steps it is the untrained model';
  throw new InputError(`${key} names ${name}, which ${fault}\n  ${hint}`);
}

/** For a graph that is only checked: it knows the stages' names and settings, and can load nothing. */
export function checkedContext(recipe: Recipe, stage: Stage): RunContext {
  const refuse = (): Promise<never> => Promise.reject(new NoRunYet('no run has started: a plugin must not play or generate in `create`'));
  return {
    stage: stage.name,
    frozen: (name, key) => {
      const { config } = earlierStage(recipe, stage, name, key);
      return { config, splits: refuse, play: refuse, score: refuse, close: async () => {} };
    },
    generatedTasks: refuse,
  };
}
