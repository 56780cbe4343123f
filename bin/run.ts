import { loadRecipe } from '../core/recipe/load.js';
import { printable } from '../core/run/display.js';
import { interruptible } from '../core/run/interrupt.js';
import { runRecipe } from '../core/run/run.js';
import { summaryText } from '../core/run/text.js';
import { builtins } from '../plugins/index.js';

export default async function run([ref, ...overrides]: string[]): Promise<void> {
  const recipe = await loadRecipe(ref!, overrides, { plugins: builtins });
  const { dir, summary } = await interruptible((signal) => runRecipe(recipe, { signal, progress: process.stderr }));
  console.log(printable(summaryText(summary, dir)));
}
