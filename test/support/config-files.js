import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, sep } from 'node:path';
import { ConfigError } from '#core/config/index.js';

/** Writes `{path: content}` into a new folder, which has a space in its name and lies outside any project. */
export function writeFolder(t, files) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'recipe config ')));
  t.teardown(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** The message of the ConfigError that `work` throws, with paths from `folder`. */
export async function refusal(folder, work) {
  try {
    await work();
  } catch (error) {
    if (error instanceof ConfigError) return error.message.replaceAll(folder + sep, '');
    throw error;
  }
  return 'no error';
}
