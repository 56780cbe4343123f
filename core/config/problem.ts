// A config's errors and warnings. Each says where, what is wrong, and what to do.
import { isAbsolute, relative } from 'node:path';
import { InputError, withoutSecrets } from '../base/errors.js';
import type { Origin } from './node.js';

const LONGEST_SECRET = 8192;

export interface Problem {
  readonly origin?: Origin;
  readonly message: string;
  /** What to do about it. */
  readonly hint?: string;
}

export class ConfigError extends InputError {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const distinct = new Map(problems.map((problem) => [problemText(problem), problem]));
    super([...distinct.keys()].join('\n'));
    this.problems = [...distinct.values()];
  }
}

export function fail(origin: Origin | undefined, message: string, hint?: string): never {
  throw new ConfigError([{ origin, message, hint }]);
}

/** Runs `work`; a ConfigError is added to `problems` and gives undefined. */
export function collecting<T>(problems: Problem[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}

/** Relative to the working directory when it lies inside it. */
export function displayPath(file: string): string {
  const near = relative(process.cwd(), file);
  return near.startsWith('..') || isAbsolute(near) ? file : near || '.';
}

/** Secrets are hidden before the cut, since a part of one could no longer be recognised. */
export function abridge(text: string, length: number = 200): string {
  if (text.length <= length) return text;
  return `${withoutSecrets(text.slice(0, length + LONGEST_SECRET)).slice(0, length)}…`;
}

export function originText(origin: Origin): string {
  if (origin.kind === 'file') return `${displayPath(origin.file)}:${origin.line}:${origin.column}`;
  return origin.kind === 'override' ? `override ${abridge(origin.text)}` : origin.label;
}

export function problemText({ origin, message, hint }: Problem): string {
  return `${origin ? `${originText(origin)}  ` : ''}${message}${hint ? `\n  ${hint}` : ''}`;
}
