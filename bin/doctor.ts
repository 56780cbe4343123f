import { printable } from '../core/base/display.js';
import { CheckError } from '../core/base/errors.js';
import { loadToRun } from '../core/recipe/check/index.js';
import { examine } from '../core/run/doctor/doctor.js';
import { allFindings, diagnosisText } from '../core/run/doctor/findings.js';
import { interruptible } from '../core/run/interrupt.js';
import { builtins } from '../plugins/index.js';

export default async function doctor([ref, ...overrides]: string[]): Promise<void> {
  const recipe = await loadToRun(ref!, overrides, { plugins: builtins, progress: process.stderr });
  const diagnosis = await interruptible((signal) => examine(recipe, { signal, progress: process.stderr }));
  console.log(printable(diagnosisText(recipe.name, diagnosis)));
  const fatal = allFindings(diagnosis).find(({ grade }) => grade === 'fatal');
  if (fatal) throw new CheckError(`this run would be wasted: ${fatal.text}`);
}
