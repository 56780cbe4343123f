import { printable } from '../core/base/display.js';
import { ConfigError } from '../core/config/problem.js';
import { checkRecipe, loadToRun } from '../core/recipe/check/index.js';
import { graphMermaid, graphText, stageViews } from '../core/recipe/inspect/graph.js';
import { builtins } from '../plugins/index.js';

export default async function graph([ref, ...overrides]: string[], flags: { readonly mermaid?: boolean }): Promise<void> {
  const recipe = await loadToRun(ref!, overrides, { plugins: builtins });
  const report = await checkRecipe(recipe);
  console.log(printable((flags.mermaid ? graphMermaid : graphText)(stageViews(recipe, report))));
  if (report.errors.length > 0) throw new ConfigError(report.errors);
}
