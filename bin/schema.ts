import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { editorSchemaText } from '../core/editor/schema.js';
import { InputError, messageOf } from '../core/errors.js';
import { openProject } from '../core/recipe/settings.js';
import { builtins } from '../plugins/index.js';

export default async function schema(_args: string[], { output }: { readonly output?: string }): Promise<void> {
  const { plugins } = await openProject(process.cwd(), builtins);
  const text = editorSchemaText(plugins);
  if (output === undefined) {
    process.stdout.write(text);
    return;
  }
  try {
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, text);
  } catch (error) {
    throw new InputError(`cannot write ${output}: ${messageOf(error)}`);
  }
}
