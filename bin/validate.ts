import { printable } from '../core/base/display.js';
import { counted } from '../core/base/format.js';
import { ConfigError, problemText, type Problem } from '../core/config/problem.js';
import { checkRecipe, type Report } from '../core/recipe/check/index.js';
import { openSubject, type SubjectOptions } from '../core/recipe/inspect/subject.js';
import { builtins } from '../plugins/index.js';

function print(label: string, problems: readonly Problem[]): void {
  for (const text of new Set(problems.map(problemText))) console.error(printable(`${label}: ${text}`));
}

export default async function validate([ref, ...overrides]: string[], { dialect }: Pick<SubjectOptions, 'dialect'>): Promise<void> {
  const { recipe, problems, warnings: slips } = await openSubject(ref!, overrides, { plugins: builtins, dialect });
  const plain: Omit<Report, 'stages'> = { errors: problems, warnings: slips, obstacles: [], unopened: [] };
  const { errors, warnings, obstacles, unopened } = recipe ? await checkRecipe(recipe) : plain;
  print('warning', warnings);
  print('cannot start here', obstacles);
  if (errors.length > 0) throw new ConfigError(errors);

  const verdict = recipe ? `${recipe.name} is valid` : `${ref} composes as a plain config; without "recipe: 1" no schema applies`;
  const caveats = [warnings.length > 0 && `with ${counted(warnings.length, 'warning')}`, obstacles.length > 0 && 'but cannot start here'];
  const unchecked = unopened.map((name) => `  ${name} is not on this machine, so its architecture and context were not checked`);
  console.log(printable([[verdict, ...caveats].filter(Boolean).join(', '), ...unchecked].join('\n')));
}
