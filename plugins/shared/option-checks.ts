// Checks of the options that several plugins have: a path, a regular expression, and the variable that holds a key.
import { existsSync } from 'node:fs';
import { InputError, messageOf, type CheckContext } from 'recipe-rl';
import { noteSecretVariable } from 'recipe-rl/experimental';
import { patternOf } from './data/answers.js';

/** For a plugin's `create`, so that a wrong path is refused before a model is fetched. */
export function checkExists(key: string, path: string | null): void {
  if (path === null || existsSync(path)) return;
  throw new InputError(`${key} names ${path}, which does not exist\n  a relative path starts at ${process.cwd()}`);
}

export function checkPattern(source: string | null, option: string, { key, error }: CheckContext): void {
  try {
    if (source !== null) patternOf(source);
  } catch (fault) {
    error(
      [`${key}.${option}`],
      `${key}.${option}: ${messageOf(fault)}`,
      "write it in JavaScript's syntax, and in YAML between single quotes",
    );
  }
}

/** The API key in the variable that the option `key` names. From now on it is hidden in messages and files, whatever that name. */
export function apiKeyFrom(key: string, variable: string | null): string | undefined {
  if (variable === null) return undefined;
  const value = process.env[variable];
  if (!value) throw new InputError(`${key} names an environment variable that is not set\n  give it the name, not the key itself`);
  noteSecretVariable(variable);
  return value;
}
