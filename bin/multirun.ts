// `recipe run --multirun`
import { printable } from '../core/base/display.js';
import { RecipeError } from '../core/base/errors.js';
import { openRecipe } from '../core/recipe/load.js';
import { interruptible } from '../core/run/interrupt.js';
import { planSweep } from '../core/run/sweep/plan.js';
import { sweepText } from '../core/run/sweep/results.js';
import { runSweep } from '../core/run/sweep/run.js';
import { builtins } from '../plugins/index.js';

export async function multirun(ref: string, overrides: readonly string[]): Promise<void> {
  const plan = await planSweep(await openRecipe(ref, { plugins: builtins }), overrides);
  const record = await interruptible((signal) => runSweep(plan, { signal, progress: process.stderr }));
  console.log(printable(sweepText(record, plan.dir)));
  if (record.status !== 'completed') throw new RecipeError('not every point completed; the same command resumes those');
}
