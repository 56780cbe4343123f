import { printable } from '../core/base/display.js';
import { ConfigError, problemText } from '../core/config/problem.js';
import type { FrameworkName } from '../core/recipe/convert/frameworks.js';
import { importConfig } from '../core/recipe/convert/import.js';
import { accountText, withoutBigInts } from '../core/recipe/convert/report.js';
import { writeNew } from '../core/recipe/new-file.js';
import { builtins } from '../plugins/index.js';
import { printConfig } from './streams.js';

interface Flags {
  readonly from?: FrameworkName;
  readonly output?: string;
  readonly json?: boolean;
}

export default async function importVerb([file, ...overrides]: string[], { from, output, json }: Flags): Promise<void> {
  const imported = importConfig(file!, overrides, { plugins: builtins, from });
  const { recipe, problems } = imported;
  if (recipe !== undefined && output !== undefined) writeNew(output, recipe);
  if (json) console.log(JSON.stringify({ ...imported, problems: problems.map(problemText) }, withoutBigInts, 2));
  else console.error(printable(accountText(imported)));
  if (recipe === undefined) throw new ConfigError(problems);
  if (output !== undefined) console.error(printable(`wrote ${output}`));
  else if (!json) await printConfig(recipe);
}
