import type { Recipe, Stage } from '../recipe/load.js';
import type { ModelSource } from './checkpoints.js';
import { lockedRevision } from './lock.js';

/** The earlier stage whose result `stage` continues. Without `from` that is the previous one, unless it has another model. */
export function parentOf({ stages }: Recipe, stage: Stage): Stage | undefined {
  const earlier = stages.slice(0, stages.indexOf(stage));
  if (stage.from !== undefined) return earlier.find((each) => each.name === stage.from);
  const previous = earlier.at(-1);
  return previous?.config.policy.model_name === stage.config.policy.model_name ? previous : undefined;
}

/** The stage of that name, then each that it continues, nearest first. */
export function lineOf(recipe: Recipe, name: string): Stage[] {
  const line: Stage[] = [];
  for (let stage = recipe.stages.find((each) => each.name === name); stage; stage = parentOf(recipe, stage)) line.push(stage);
  return line;
}

/** The stage that opens the model which `stage` goes back to. */
export function firstOfLine(recipe: Recipe, stage: Stage): Stage {
  const parent = parentOf(recipe, stage);
  return parent ? firstOfLine(recipe, parent) : stage;
}

/** The model that `stage` goes back to, before any training. */
export function untrainedSource(recipe: Recipe, stage: Stage): ModelSource {
  const { from, config } = firstOfLine(recipe, stage);
  const { model_name, revision, from_scratch } = config.policy;
  const name = from ?? model_name;
  const given = name === model_name ? revision : null;
  return { name, revision: given ?? lockedRevision(recipe.file, name), fromScratch: from_scratch };
}
