import type { Key, Scalar } from './node.js';
import { type Value, spell } from './python.js';
import { ValueError } from './scanner.js';

/** Text that was typed in quotes. A sweep writes it back in quotes, so that it stays text. */
export class Quoted {
  constructor(readonly text: string) {}
}

export class Choice {
  constructor(
    readonly items: readonly Argument[],
    /** `bare` is `a,b`; the `zip` sweeps of one command advance together. */
    readonly form: 'bare' | 'choice' | 'zip',
  ) {}
}

export class Range {
  constructor(
    readonly start: bigint | number,
    readonly stop: bigint | number,
    readonly step: bigint | number,
  ) {}
}

export class Glob {
  constructor(
    readonly include: readonly string[],
    readonly exclude: readonly string[],
  ) {}
}

/** `extend_list(…)` */
export class Extension {
  constructor(readonly items: readonly Argument[]) {}
}

export type Sweep = Choice | Range | Glob;

/** The right-hand side of an override, or a part of it. */
export type Argument = Scalar | Quoted | Sweep | Extension | readonly Argument[] | ReadonlyMap<Key, Argument>;

export function isSweep(argument: Argument | undefined): argument is Sweep {
  return argument instanceof Choice || argument instanceof Range || argument instanceof Glob;
}

export function argumentValue(argument: Argument): Value {
  if (argument instanceof Quoted) return argument.text;
  if (Array.isArray(argument)) return argument.map(argumentValue);
  if (argument instanceof Map) return new Map([...argument].map(([key, item]) => [key, argumentValue(item)]));
  if (isSweep(argument) || argument instanceof Extension)
    throw new ValueError('a sweep or extend_list must be the whole value, not a part of it');
  return argument as Scalar;
}

export function quote(text: string, mark: string = '"'): string {
  return mark + text.replace(new RegExp(`(?<!\\\\)(\\\\*)(${mark}|$)`, 'g'), (_, run, end) => run + run + (end && `\\${end}`)) + mark;
}

/** An argument as it would be typed. */
export function argumentText(argument: Argument): string {
  if (argument === null) return 'null';
  if (argument instanceof Quoted) return quote(argument.text);
  if (argument instanceof Extension) return `extend_list(${argument.items.map(argumentText).join(',')})`;
  if (typeof argument === 'string') return argument.replace(/[\\()[\]{}:=, \t]/g, '\\$&');
  if (Array.isArray(argument)) return `[${argument.map(argumentText).join(',')}]`;
  if (argument instanceof Map) return `{${[...argument].map(([key, item]) => `${argumentText(key)}:${argumentText(item)}`).join(',')}}`;
  return spell(argumentValue(argument));
}
