import { printable } from '../core/base/display.js';
import { loadRecipe } from '../core/recipe/load.js';
import { interruptible } from '../core/run/interrupt.js';
import { mergeRun, type MergeOptions } from '../core/run/merge.js';
import type { Load } from '../core/run/run.js';
import { builtins } from '../plugins/index.js';

const load: Load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: builtins });

export default async function merge([path]: string[], flags: Pick<MergeOptions, 'out' | 'dtype'>): Promise<void> {
  console.log(printable(await interruptible((signal) => mergeRun(path!, load, { ...flags, signal, progress: process.stderr }))));
}
