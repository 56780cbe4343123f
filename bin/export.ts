import { printable } from '../core/base/display.js';
import { exportRecipe } from '../core/recipe/convert/export.js';
import type { FrameworkName } from '../core/recipe/convert/frameworks.js';
import { exportText, withoutBigInts } from '../core/recipe/convert/report.js';
import { loadRecipe } from '../core/recipe/load.js';
import { writeNew } from '../core/recipe/new-file.js';
import { builtins } from '../plugins/index.js';
import { printConfig } from './streams.js';

interface Flags {
  readonly to: FrameworkName;
  readonly stage?: string;
  readonly output?: string;
  readonly json?: boolean;
}

export default async function exportVerb([ref, ...overrides]: string[], { to, stage, output, json }: Flags): Promise<void> {
  const exported = exportRecipe(await loadRecipe(ref!, overrides, { plugins: builtins }), to, stage);
  if (output !== undefined) writeNew(output, exported.text);
  if (json) {
    const { withoutCounterpart, ...rest } = exported;
    console.log(JSON.stringify({ ...rest, without_counterpart: withoutCounterpart }, withoutBigInts, 2));
    return;
  }
  if (output === undefined) await printConfig(exported.text);
  console.error(printable(exportText(exported)));
}
