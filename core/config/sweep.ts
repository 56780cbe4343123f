import { type Argument, Choice, Glob, Range, argumentText } from './argument.js';
import { LIMITS } from './limits.js';
import type { Override } from './override.js';
import { fail } from './problem.js';
import { rangePoints } from './range.js';
import { ValueError } from './scanner.js';

/** A shell pattern: `*` and `?`. */
function matches(name: string, pattern: string): boolean {
  const source = pattern.replace(/\*+|[?\\^$.+(){}|/]|\[!/g, (token) => {
    if (token === '[!') return '[^';
    return token.startsWith('*') ? '.*' : token === '?' ? '.' : `\\${token}`;
  });
  try {
    return new RegExp(`^${source}$`, 'su').test(name);
  } catch {
    return name === pattern;
  }
}

function pointsOf({ argument, key, origin }: Override, optionsOf: (group: string) => readonly string[]): readonly Argument[] {
  if (argument instanceof Choice) return argument.items;
  if (argument instanceof Glob) {
    const isIn = (patterns: readonly string[], name: string): boolean => patterns.some((pattern) => matches(name, pattern));
    return optionsOf(key).filter((name) => isIn(argument.include, name) && !isIn(argument.exclude, name));
  }
  try {
    return argument instanceof Range ? rangePoints(argument) : [argument];
  } catch (error) {
    throw error instanceof ValueError ? fail(origin, error.message, error.hint) : error;
  }
}

/** The overrides of each job: a product in argument order, the last varying fastest. All `zip` sweeps make one axis. */
export function expandSweep(overrides: readonly Override[], optionsOf: (group: string) => readonly string[]): string[][] {
  const distinct = [...new Map(overrides.map((override) => [override.head, override])).values()];
  const columns = distinct.map((override) => ({
    override,
    isZipped: override.argument instanceof Choice && override.argument.form === 'zip',
    texts: pointsOf(override, optionsOf).map((point) => `${override.head}=${argumentText(point)}`),
    /** Jobs between two changes of its value. */
    stride: 1,
  }));
  const leader = columns.find((column) => column.isZipped);
  let jobs = 1;
  for (const column of columns.toReversed()) {
    const { override, texts } = column;
    if (leader && column.isZipped && column !== leader) {
      if (texts.length === leader.texts.length) continue;
      fail(override.origin, `${override.key} has ${texts.length} values to zip, but ${leader.override.key} has ${leader.texts.length}`);
    }
    column.stride = jobs;
    jobs *= texts.length;
    if (jobs > LIMITS.sweepPoints) fail(override.origin, `the sweep has more than the limit of ${LIMITS.sweepPoints} points`);
  }
  return Array.from({ length: jobs }, (_, job) => {
    return columns.map((column) => column.texts[Math.floor(job / (column.isZipped ? leader! : column).stride) % column.texts.length]!);
  });
}
