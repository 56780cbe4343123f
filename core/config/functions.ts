import { type Argument, Choice, Extension, Glob, Quoted, Range, argumentText, argumentValue, isSweep } from './argument.js';
import type { Scalar } from './node.js';
import { compare, spell, truthy } from './python.js';
import { ValueError, typedWord } from './scanner.js';
import { suggestion } from './suggest.js';

type Named = Readonly<Record<string, Argument | undefined>>;
type Primitive = Exclude<Scalar, null>;

interface OverrideFunction {
  /** Parameters that may be given by name. */
  readonly names: readonly string[];
  /** Positional arguments fill `names` in order, and are not passed on. */
  readonly fixed?: boolean;
  call(args: readonly Argument[], named: Named): Argument;
}

function refuse(message: string, hint?: string): never {
  throw new ValueError(message, hint);
}

function toInt(value: Primitive): bigint {
  if (typeof value === 'string' && /^\s*[+-]?\d+(?:_\d+)*\s*$/.test(value)) return BigInt(value.replaceAll('_', ''));
  if (typeof value === 'number' && Number.isFinite(value)) return BigInt(Math.trunc(value));
  return typeof value === 'bigint' || typeof value === 'boolean' ? BigInt(value) : refuse(`cannot cast ${spell(value)} to int`);
}

function toFloat(value: Primitive): number {
  if (typeof value !== 'string') return Number(value);
  const typed = typedWord(
    value
      .trim()
      .replace(/^([+-]?)0+(?=\d)/, '$1')
      .replace(/^([+-]?inf)inity$/i, '$1'),
  );
  return typeof typed === 'number' || typeof typed === 'bigint' ? Number(typed) : refuse(`cannot cast ${value} to float`);
}

function toBool(value: Primitive): boolean {
  if (typeof value !== 'string') return truthy(value);
  return /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : refuse(`cannot cast ${value} to bool`);
}

function toStr(value: Primitive): string {
  return typeof value === 'boolean' ? String(value) : spell(value);
}

function cast(convert: (value: Primitive) => Primitive): OverrideFunction {
  const apply = (argument: Argument): Argument => {
    if (Array.isArray(argument)) return argument.map(apply);
    if (argument instanceof Map) return new Map([...argument].map(([key, item]) => [key, apply(item)]));
    if (argument instanceof Choice) return new Choice(argument.items.map(apply), argument.form);
    if (argument instanceof Range) {
      if (convert !== toInt && convert !== toFloat) refuse('a range can be cast only to int or float');
      const bound = convert as typeof toInt | typeof toFloat;
      return new Range(bound(argument.start), bound(argument.stop), bound(argument.step));
    }
    return convert((argumentValue(argument) ?? refuse('cannot cast null')) as Primitive);
  };
  return {
    names: ['value'],
    call(args, { value }) {
      if ((value === undefined) === (args.length === 0)) refuse('a cast takes its values either by position or as value=');
      return apply(value !== undefined ? value : args.length === 1 ? args[0]! : new Choice(args, 'bare'));
    },
  };
}

function choice(form: 'choice' | 'zip'): OverrideFunction {
  return {
    names: [],
    call(args) {
      const [first] = args;
      if (first === undefined) refuse(`${form} needs at least one value`);
      return new Choice(args.length === 1 && first instanceof Choice && first.form === 'bare' ? first.items : args, form);
    },
  };
}

function rangeBound(value: Argument | undefined): bigint | number {
  return typeof value === 'bigint' || typeof value === 'number' ? value : refuse('range takes numbers: range(start,stop,step)');
}

function range(_: readonly Argument[], { start, stop, step = 1n }: Named): Range {
  if (stop === undefined || stop === null) return new Range(0n, rangeBound(start), rangeBound(step));
  return new Range(rangeBound(start), rangeBound(stop), rangeBound(step));
}

function sorted(items: readonly Argument[], reverse: boolean): Argument[] {
  const order = (a: Argument, b: Argument): number => compare(a, b) ?? refuse(`cannot order ${argumentText(a)} and ${argumentText(b)}`);
  return items.toSorted((a, b) => (reverse ? order(b, a) : order(a, b)));
}

/** Turns a range round by moving both ends one step, which keeps its points only when the step divides its length. */
function sortedRange(given: Range, reverse: boolean): Range {
  const { start, stop, step } = given;
  if (!(reverse ? start < stop : start > stop)) return given;
  const shift = step < 0 === reverse ? step : -step;
  const move = (end: bigint | number): bigint | number => {
    return typeof end === 'bigint' && typeof shift === 'bigint' ? end + shift : Number(end) + Number(shift);
  };
  return new Range(move(stop), move(start), -step);
}

function sort(args: readonly Argument[], { list, sweep, reverse = false }: Named): Argument {
  if (typeof reverse !== 'boolean') refuse('reverse must be true or false');
  const subject = list ?? sweep ?? (args.length > 1 ? new Choice(args, 'bare') : args[0]);
  if (subject === undefined) refuse('sort needs something to sort');
  if (subject instanceof Choice) return new Choice(sorted(subject.items, reverse), subject.form);
  if (subject instanceof Range) return sortedRange(subject, reverse);
  return Array.isArray(subject) ? sorted(subject, reverse) : subject;
}

function tag(args: readonly Argument[], { sweep }: Named): Argument {
  const all = sweep === undefined ? args : [...args, sweep];
  const last = all.at(-1);
  const isValid = isSweep(last) && !(last instanceof Glob) && all.slice(0, -1).every((label) => typeof label === 'string');
  return isValid ? last : refuse('tag takes names, and then a choice or a range');
}

function patterns(argument: Argument | undefined): string[] {
  const values = [argumentValue(argument ?? [])].flat();
  return values.map((value) => (typeof value === 'string' ? value : refuse('glob takes patterns: glob(a*,exclude=[ab])')));
}

const FUNCTIONS: ReadonlyMap<string, OverrideFunction> = new Map(
  Object.entries<OverrideFunction>({
    int: cast(toInt),
    float: cast(toFloat),
    bool: cast(toBool),
    str: cast(toStr),
    choice: choice('choice'),
    zip: choice('zip'),
    range: { names: ['start', 'stop', 'step'], fixed: true, call: range },
    sort: { names: ['list', 'sweep', 'reverse'], call: sort },
    tag: { names: ['sweep'], call: tag },
    glob: {
      names: ['include', 'exclude'],
      fixed: true,
      call: (_, { include, exclude }) => new Glob(patterns(include ?? refuse('glob needs a pattern')), patterns(exclude)),
    },
    interval: { names: ['start', 'end'], call: () => refuse('an interval has no points to sweep over', 'use range(start,stop,step)') },
    extend_list: { names: [], call: (args) => new Extension(args) },
  }),
);

export function isFunctionName(name: string): boolean {
  return FUNCTIONS.has(name);
}

export function callFunction(name: string, args: readonly Argument[], named: ReadonlyMap<string, Argument>): Argument {
  const definition = FUNCTIONS.get(name) ?? refuse(`${name} is not a known function`, suggestion(name, [...FUNCTIONS.keys()], 'functions'));
  const { names, fixed } = definition;
  // Quotes around a function's own argument only delimit it: choice('1') is swept as 1.
  const unquote = (argument: Argument): Argument =>
    argument instanceof Quoted && name !== 'extend_list' && name !== 'zip' ? argument.text : argument;
  if (fixed && args.length > names.length) refuse(`${name} takes at most ${names.length} arguments`);
  const bound = new Map(fixed ? args.map((argument, i) => [names[i]!, unquote(argument)]) : []);
  for (const [key, argument] of named) {
    if (!names.includes(key)) refuse(`${name} has no argument named ${key}`, suggestion(key, names, 'it has'));
    if (bound.has(key)) refuse(`${name} is given ${key} twice`);
    bound.set(key, unquote(argument));
  }
  return definition.call(args.map(unquote), Object.fromEntries(bound));
}
