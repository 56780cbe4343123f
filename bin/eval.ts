import { loadRecipe, type Recipe } from '../core/recipe/load.js';
import { printable } from '../core/run/display.js';
import { evaluateRecipe } from '../core/run/evaluate.js';
import { interruptible } from '../core/run/interrupt.js';
import { summaryText } from '../core/run/text.js';
import { builtins } from '../plugins/index.js';

function load(ref: string, overrides: readonly string[]): Promise<Recipe> {
  return loadRecipe(ref, overrides, { plugins: builtins });
}

export default async function evaluate([ref, ...overrides]: string[]): Promise<void> {
  const { dir, summary } = await interruptible((signal) => evaluateRecipe(ref!, overrides, load, { signal, progress: process.stderr }));
  console.log(printable(summaryText(summary, dir)));
}
