import { loadToRun } from '../core/check/index.js';
import { printable } from '../core/run/display.js';
import { interruptible } from '../core/run/interrupt.js';
import { runRecipe } from '../core/run/run.js';
import { summaryText } from '../core/run/text.js';
import { builtins } from '../plugins/index.js';

export default async function run([ref, ...overrides]: string[], flags: { readonly multirun?: boolean } = {}): Promise<void> {
  if (flags.multirun) return (await import('./multirun.js')).multirun(ref!, overrides);
  const recipe = await loadToRun(ref!, overrides, { plugins: builtins, progress: process.stderr });
  const { dir, summary } = await interruptible((signal) => runRecipe(recipe, { signal, progress: process.stderr }));
  console.log(printable(summaryText(summary, dir)));
}
