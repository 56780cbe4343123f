import { isDeepStrictEqual } from 'node:util';
import { suggestion } from '../config/suggest.js';
import { InputError } from '../errors.js';
import type { RunContext } from '../plugin/run-context.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { lineOf } from './lineage.js';
import { protocolSettings } from './protocol.js';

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

/** The stages that `stage` goes back to and that evaluate with its settings, nearest first. */
export function measuredAlike(recipe: Recipe, stage: Stage): Stage[] {
  const settings = ({ config }: Stage): unknown[] => [config.env, protocolSettings(config)];
  return lineOf(recipe, stage.name).slice(1).filter((each) => isDeepStrictEqual(settings(each), settings(stage)));
}
