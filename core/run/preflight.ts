import { checkRecipe, type Report } from '../check/index.js';
import type { ModelOpener } from '../check/stage.js';
import { ConfigError, problemText } from '../config/problem.js';
import { InputError } from '../errors.js';
import { openModel } from '../hub/index.js';
import { planChecked } from '../memory/plan.js';
import { untilAborted } from './abort.js';
import type { Display } from './display.js';
import type { RunRecord } from './record.js';

type Check = (open?: ModelOpener) => Promise<Report>;

/** A model that is not on this machine is fetched, and checked, only once all else is sound. An abort does not wait for that. */
export async function checkThenFetch(check: Check, display: Display, signal: AbortSignal): Promise<Report> {
  const report = await check();
  signal.throwIfAborted();
  if (report.errors.length + report.obstacles.length > 0 || report.unopened.length === 0) return report;
  const onProgress = display.download.bind(display);
  return untilAborted(signal, () => check(({ name, revision }) => openModel(name, { revision, onProgress })));
}

/** The checks of `recipe validate`, by default on every stage, so that a mistake in the last does not wait for the first. */
export async function preflight(run: RunRecord, check: Check = (open) => checkRecipe(run.recipe, open)): Promise<void> {
  const { errors, obstacles, warnings, stages } = await checkThenFetch(check, run.display, run.signal);
  for (const text of warnings.map(problemText)) run.warn('', text, text);
  if (errors.length + obstacles.length > 0) throw new ConfigError([...errors, ...obstacles]);
  // The first stage plans its memory in a moment anyway.
  for (const later of stages.slice(1)) {
    const plan = await planChecked(later);
    if (plan?.fault) throw new InputError(plan.fault);
    if (plan?.fits === false) throw new InputError(`stage ${later.stage.name}: ${plan.text}`);
  }
}
