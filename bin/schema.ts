import { existsSync, statSync, writeFileSync } from 'node:fs';
import { attempt, InputError, messageOf } from '../core/base/errors.js';
import { createFile } from '../core/base/files.js';
import { readText } from '../core/config/read-text.js';
import { editorSchemaText, isEditorSchema } from '../core/recipe/editor/schema.js';
import { openProject } from '../core/recipe/project.js';
import { builtins } from '../plugins/index.js';

/** True of an empty file, of a stream such as /dev/stdout, and of an earlier schema. */
function holdsNothingToLose(file: string): boolean {
  const facts = statSync(file);
  if (!facts.isFile()) return !facts.isBlockDevice();
  return facts.size === 0 || attempt(() => isEditorSchema(readText(file))) === true;
}

export default async function schema(_args: string[], { output }: { readonly output?: string }): Promise<void> {
  const { plugins } = await openProject(process.cwd(), builtins);
  const text = editorSchemaText(plugins);
  if (output === undefined) {
    process.stdout.write(text);
    return;
  }
  const exists = existsSync(output);
  if (exists && !holdsNothingToLose(output)) {
    throw new InputError(`${output} exists, and is not a schema that recipe wrote\n  name a new file, or remove that one`);
  }
  try {
    (exists ? writeFileSync : createFile)(output, text);
  } catch (error) {
    throw new InputError(`cannot write ${output}: ${messageOf(error)}`);
  }
}
