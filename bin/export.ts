import { exportRecipe } from '../core/convert/export.js';
import type { FrameworkName } from '../core/convert/frameworks.js';
import { writeNew } from '../core/convert/output.js';
import { exportText, withoutBigInts } from '../core/convert/text.js';
import { loadRecipe } from '../core/recipe/load.js';
import { printable } from '../core/run/display.js';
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
