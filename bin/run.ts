import { printable } from '../core/base/display.js';
import { InputError } from '../core/base/errors.js';
import { loadToRun } from '../core/recipe/check/index.js';
import { inRunDirectory } from '../core/recipe/run-directory.js';
import { interruptible } from '../core/run/interrupt.js';
import { summaryText } from '../core/run/result-text.js';
import { branchRun, resumeRun } from '../core/run/resume.js';
import { runRecipe, type Load } from '../core/run/run.js';
import { builtins } from '../plugins/index.js';

interface Flags {
  readonly multirun?: boolean;
  readonly resume?: string;
  readonly from?: string;
}

const load: Load = (ref, overrides) => loadToRun(ref, overrides, { plugins: builtins, progress: process.stderr });

export default async function run(args: string[], { multirun, resume, from }: Flags = {}): Promise<void> {
  const [ref, ...overrides] = args;
  const earlier = resume ?? from;
  if (earlier === undefined && ref === undefined) throw new InputError('name a recipe, or a run to go on with: --resume <run dir>');
  if (earlier !== undefined && ref !== undefined && !/=|^~/.test(ref)) {
    const remedy = `--${resume ? 'resume' : 'from'} takes the recipe from the run's lock file, so name none`;
    throw new InputError(`${ref} is not an override\n  ${remedy}`);
  }
  await inRunDirectory(earlier ?? ref!, { plugins: builtins, isPath: earlier !== undefined, progress: process.stderr }, async (path) => {
    if (multirun) return (await import('./multirun.js')).multirun(path, overrides);
    const { dir, summary } = await interruptible(async (signal) => {
      const options = { signal, progress: process.stderr };
      if (earlier !== undefined) return (resume === undefined ? branchRun : resumeRun)(path, args, load, options);
      return runRecipe(await load(path, overrides), options);
    });
    console.log(printable(summaryText(summary, dir)));
  });
}
