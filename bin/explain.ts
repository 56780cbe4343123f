import { printable } from '../core/base/display.js';
import { ConfigError } from '../core/config/problem.js';
import { checkRecipe } from '../core/recipe/check/index.js';
import { explain } from '../core/recipe/inspect/explain.js';
import { openSubject, type SubjectOptions } from '../core/recipe/inspect/subject.js';
import { builtins } from '../plugins/index.js';

export default async function explainKey([ref, key, ...overrides]: string[], { dialect }: Pick<SubjectOptions, 'dialect'>): Promise<void> {
  const subject = await openSubject(ref!, overrides, { plugins: builtins, dialect });
  const report = subject.recipe && (await checkRecipe(subject.recipe));
  console.log(printable(explain(subject, key!, report?.stages)));
  // A config with faults is when an explanation is wanted most, so it comes first.
  if (subject.problems.length > 0) throw new ConfigError(subject.problems);
}
