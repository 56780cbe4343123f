// The rows from which a framework's table is written. A row names some of the framework's keys, and says how they map to a recipe's, in
// both directions, or why they do not. Import and export read the same table.
import escapeRegExp from 'lodash/escapeRegExp.js';
import get from 'lodash/get.js';
import mapKeys from 'lodash/mapKeys.js';
import memoize from 'lodash/memoize.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import type { Dependent, Foreign } from './foreign-config.js';

/** Values by dotted key. */
export type Settings = Readonly<Record<string, unknown>>;
export type Condition = (theirs: Foreign) => boolean;

/** A value that only the user knows. It is written as `???`. */
export class Unknown {
  constructor(readonly advice: string) {}
}

/** An exported value that is a reference to another of the framework's keys. */
export class Reference {
  constructor(readonly key: string) {}
}

export type Status = 'mapped' | 'task' | 'cluster-only' | 'inert' | 'unsupported';

/**
 * One line of a framework's table. A key belongs to the first row that names it and applies. A name covers the keys below it,
 * and `*` stands for any part of one step.
 */
export interface Row {
  readonly fate: Status;
  readonly keys: readonly string[];
  readonly when?: Condition;
  readonly why?: string;
  /** The framework's own, for the keys that are read. */
  readonly defaults?: Readonly<Record<string, Dependent>>;
  /** Theirs → ours. */
  read?(theirs: Foreign): Settings;
  /** Ours → theirs. */
  write?(ours: RecipeConfig): Settings;
  /** Of an unsupported key: the value, or a list of values, at which it does nothing. Null and empty values never do anything. */
  readonly neutral?: Dependent;
  readonly changesMathematics?: boolean;
  /** Of a row that only the export writes: the recipe's key whose value it writes. */
  readonly exportsKey?: string;
}

/** Where the same settings still do not give the same run, and when that matters. */
export type Departure = readonly [when: Condition, text: string];

export interface Framework {
  readonly title: string;
  readonly table: readonly Row[];
  readonly departures: readonly Departure[];
  /** The release that the table follows, and its default for each key that no row names. */
  readonly unnamed?: { readonly release: string; readonly defaults: Settings };
}

const patternOf = memoize(({ keys }: Row): RegExp => {
  return new RegExp(`^(?:${keys.map((key) => key.split('*').map(escapeRegExp).join('[^.]*')).join('|')})(?:\\.|$)`);
});

export function rowsNaming(rows: readonly Row[], key: string): Row[] {
  return rows.filter((row) => patternOf(row).test(key));
}

export function mapped(defaults: Row['defaults'] & object, read: NonNullable<Row['read']>, write?: Row['write']): Row {
  return { fate: 'mapped', keys: Object.keys(defaults), defaults, read, write };
}

/** One key of theirs for one of ours. `read` gives our value and `write` theirs; by default it is the same on both sides. */
export function paired(
  key: string,
  byDefault: Dependent,
  ourKey: string,
  read: (theirs: Foreign, key: string) => unknown = (theirs) => theirs.value(key),
  write: (ours: RecipeConfig) => unknown = (ours) => get(ours, ourKey),
): Row {
  return mapped({ [key]: byDefault }, (theirs) => ({ [ourKey]: read(theirs, key) }), (ours) => ({ [key]: write(ours) }));
}

/** A default or a neutral value that is another key's value. */
export function like(key: string): Dependent {
  return (theirs: Foreign) => theirs.value(key);
}

/** The folder of a PEFT adapter to continue. */
export function savedAdapter(key: string): Row {
  return paired(key, null, 'lora.restore_from', (theirs) => theirs.value(key) ?? undefined, ({ lora }) => lora.restore_from ?? undefined);
}

/** Keys that say what the task is, which in a recipe the env, the agent and the reward do. */
export function task(why: string, ...keys: string[]): Row {
  return { fate: 'task', keys, why };
}

export function cluster(why: string, ...keys: string[]): Row {
  return { fate: 'cluster-only', keys, why };
}

/** A setting that depends on the machine. An export writes it; an import leaves it to the machine that the recipe will run on. */
export function perMachine(key: string, ourKey: string, valueOf: (ours: RecipeConfig) => unknown): Row {
  return { ...cluster('a recipe sets it for its own machine', key), exportsKey: ourKey, write: (ours) => ({ [key]: valueOf(ours) }) };
}

export function inert(why: string, ...keys: string[]): Row {
  return { fate: 'inert', keys, why };
}

/** A key that stops the import unless it has its neutral value. */
export function unsupported(key: string, neutral: Dependent, what: string): Row {
  return { fate: 'unsupported', keys: [key], neutral, why: what, changesMathematics: true };
}

/** A key with no counterpart that leaves every update as it is. */
export function harmless(key: string, neutral: Dependent, why: string): Row {
  return { fate: 'unsupported', keys: [key], neutral, why, changesMathematics: false };
}

export function only(condition: Condition, ...rows: (Row | Row[])[]): Row[] {
  return rows.flat().map((row) => ({ ...row, when: (theirs) => condition(theirs) && (row.when?.(theirs) ?? true) }));
}

/** Rows that apply while a feature is on. While it is off, their keys are inert. */
export function feature(isOn: Condition, whyOff: string, ...rows: (Row | Row[])[]): Row[] {
  const keys = rows.flat().flatMap((row) => row.keys);
  return [...only(isOn, ...rows), ...only((theirs) => !isOn(theirs), inert(whyOff, ...keys))];
}

/** `prefix.name` for each of the names, which are separated by white space. */
export function under(prefix: string, names: string): string[] {
  return names.trim().split(/\s+/).map((name) => `${prefix}.${name}`);
}

/** The values, with their keys under `prefix`. */
export function within(prefix: string, values: object): Settings {
  return mapKeys(values, (_, name) => `${prefix}.${name}`);
}

export function defaultsOf({ table }: Framework): Map<string, Dependent> {
  return new Map(table.flatMap((row) => Object.entries(row.defaults ?? {})));
}
