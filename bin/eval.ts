import { printable } from '../core/base/display.js';
import { InputError } from '../core/base/errors.js';
import { loadRecipe, type Recipe } from '../core/recipe/load.js';
import { inRunDirectory } from '../core/recipe/run-directory.js';
import { isTrained } from '../core/run/checkpoints/locate.js';
import { evaluateRecipe } from '../core/run/evaluate.js';
import { interruptible } from '../core/run/interrupt.js';
import { summaryText } from '../core/run/result-text.js';
import { builtins } from '../plugins/index.js';

function load(ref: string, overrides: readonly string[]): Promise<Recipe> {
  return loadRecipe(ref, overrides, { plugins: builtins });
}

interface Flags {
  readonly samples?: string;
  readonly by?: readonly string[];
}

export default async function evaluate([ref, ...given]: string[], { samples, by }: Flags = {}): Promise<void> {
  if (samples !== undefined && !/^[1-9]\d*$/.test(samples)) throw new InputError(`--samples must be a whole number from 1, not ${samples}`);
  const overrides = samples === undefined ? given : [...given, `grpo.val_num_generations_per_prompt=${samples}`];
  const progress = process.stderr;
  const { dir, summary } = await inRunDirectory(ref!, { plugins: builtins, isPath: isTrained(ref!), progress }, (path) => {
    return interruptible((signal) => evaluateRecipe(path, overrides, load, { signal, progress, by }));
  });
  console.log(printable(summaryText(summary, dir, by)));
}
