// What `recipe import` and `recipe export` print beside the converted config.
import groupBy from 'lodash/groupBy.js';
import { counted } from '../../base/format.js';
import { abridge } from '../../config/problem.js';
import type { Entry } from './account.js';
import type { Exported } from './export.js';
import { FRAMEWORKS } from './frameworks.js';
import type { Imported } from './import.js';
import { Unknown } from './table.js';

const WIDTH = 120;

const HEADINGS: Record<Entry['fate'], string> = {
  mapped: 'mapped',
  task: 'the task, which the env, agent and reward that you name replace',
  'cluster-only': 'cluster-only',
  inert: 'inert in this config',
  unsupported: 'unsupported',
  unknown: 'unknown',
};

function shown(value: unknown): string {
  return value instanceof Unknown ? '???' : abridge(typeof value === 'string' ? value : JSON.stringify(value, withoutBigInts), 70);
}

/** For `JSON.stringify`. */
export function withoutBigInts(_key: string, value: unknown): unknown {
  if (value instanceof Unknown) return '???';
  return typeof value === 'bigint' ? String(value) : value;
}

function wrapped(words: readonly string[], indent: string): string[] {
  const lines: string[] = [];
  for (const word of words) {
    if (lines.length > 0 && lines.at(-1)!.length + word.length < WIDTH) lines[lines.length - 1] += ` ${word}`;
    else lines.push(indent + word);
  }
  return lines;
}

function assignments(settings: object): string[] {
  return Object.entries(settings).map(([key, value]) => `${key}=${shown(value)}`);
}

/** The keys of one row are shown together, with what they set. */
function mappedLines(entries: readonly Entry[]): string[] {
  const rows = new Map<object | undefined, string[]>();
  for (const { key, value, sets } of entries) rows.set(sets, [...(rows.get(sets) ?? []), `${key}=${shown(value)}`]);
  return [...rows].flatMap(([sets = {}, given]) => {
    const result = assignments(sets);
    const words = result.length === 0 || result.join() === given.join() ? given : [...given, '→', ...result];
    return wrapped(words, '    ').map((line, index) => (index === 0 ? line.slice(2) : line));
  });
}

function reasonLines(entries: readonly Entry[]): string[] {
  return Object.entries(groupBy(entries, ({ why }) => why ?? '')).flatMap(([why, group]) => {
    const keys = group.map((entry) => ('value' in entry ? `${entry.key}=${shown(entry.value)}` : entry.key));
    return [...(why === '' ? [] : [`  ${why}:`]), ...wrapped(keys, '    ')];
  });
}

function section(heading: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : [`${heading}:`, ...lines, ''];
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Every key of the config, under what became of it. */
export function accountText({ from, account, defaulted, departures, missing, problems }: Imported): string {
  const { title } = FRAMEWORKS[from];
  const fates = (Object.keys(HEADINGS) as Entry['fate'][]).map((fate) => ({ fate, entries: account.filter((each) => each.fate === fate) }));
  const counts = fates.filter(({ entries }) => entries.length > 0).map(({ fate, entries }) => `${entries.length} ${fate}`);
  return [
    ...fates.flatMap(({ fate, entries }) => section(HEADINGS[fate], fate === 'mapped' ? mappedLines(entries) : reasonLines(entries))),
    ...section(`left out, and so as in ${title}`, wrapped(assignments(defaulted), '  ')),
    ...section('still different, and recorded in paper.departures', indented(departures)),
    `${counted(account.length, 'key')} of ${title}${counts.length > 0 ? ': ' : ''}${counts.join(', ')}`,
    ...(problems.length === 0 ? [`yours to fill in, where the recipe says ???: ${missing.join(', ')}`] : []),
  ].join('\n');
}

export function exportText({ to, stage, withoutCounterpart, missing, departures }: Exported): string {
  const { title } = FRAMEWORKS[to];
  const losses = withoutCounterpart.map((loss) => {
    return `${loss.key}=${shown(loss.value)}${'instead' in loss ? `; there it is ${shown(loss.instead)}` : ''}`;
  });
  return [
    ...section(`stage ${stage} has no counterpart in ${title} for`, indented(losses)),
    ...section('still different', indented(departures)),
    ...section('yours to fill in, where it says ???', indented(Object.entries(missing).map(([key, advice]) => `${key}: ${advice}`))),
  ]
    .join('\n')
    .trimEnd();
}
