// Hydra's grammar of command-line overrides, such as `a.b=1`, `+c=[x,y]`, `~d` and `lr=range(1,4)`. The file has three parts: the values
// that a right-hand side can be, the functions that it can call, and the parser.
import { LIMITS } from './limits.js';
import type { Key, Origin, Scalar } from './node.js';
import { collecting, ConfigError, fail, type Problem } from './problem.js';
import { compare, spell, truthy, type Value } from './python.js';
import { mapKey, Scanner, TOKEN, typedWord, ValueError } from './scanner.js';
import { suggestion } from './suggest.js';

/** Text that was typed in quotes. A sweep writes it back in quotes, so that it stays text. */
class Quoted {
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
class Extension {
  constructor(readonly items: readonly Argument[]) {}
}

type Sweep = Choice | Range | Glob;

/** The right-hand side of an override, or a part of it. */
export type Argument = Scalar | Quoted | Sweep | Extension | readonly Argument[] | ReadonlyMap<Key, Argument>;

export function isSweep(argument: Argument | undefined): argument is Sweep {
  return argument instanceof Choice || argument instanceof Range || argument instanceof Glob;
}

function argumentValue(argument: Argument): Value {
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

type Named = Readonly<Record<string, Argument | undefined>>;
type Primitive = Exclude<Scalar, null>;

interface OverrideFunction {
  /** Parameters that may be given by name. */
  readonly names: readonly string[];
  /** Positional arguments fill `names` in order, and are not passed on. */
  readonly fixed?: boolean;
  call(args: readonly Argument[], named: Named): Argument;
}

function reject(message: string, hint?: string): never {
  throw new ValueError(message, hint);
}

function toInt(value: Primitive): bigint {
  if (typeof value === 'string' && /^\s*[+-]?\d+(?:_\d+)*\s*$/.test(value)) return BigInt(value.replaceAll('_', ''));
  if (typeof value === 'number' && Number.isFinite(value)) return BigInt(Math.trunc(value));
  return typeof value === 'bigint' || typeof value === 'boolean' ? BigInt(value) : reject(`cannot cast ${spell(value)} to int`);
}

function toFloat(value: Primitive): number {
  if (typeof value !== 'string') return Number(value);
  const typed = typedWord(
    value
      .trim()
      .replace(/^([+-]?)0+(?=\d)/, '$1')
      .replace(/^([+-]?inf)inity$/i, '$1'),
  );
  return typeof typed === 'number' || typeof typed === 'bigint' ? Number(typed) : reject(`cannot cast ${value} to float`);
}

function toBool(value: Primitive): boolean {
  if (typeof value !== 'string') return truthy(value);
  return /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : reject(`cannot cast ${value} to bool`);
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
      if (convert !== toInt && convert !== toFloat) reject('a range can be cast only to int or float');
      const bound = convert as typeof toInt | typeof toFloat;
      return new Range(bound(argument.start), bound(argument.stop), bound(argument.step));
    }
    return convert((argumentValue(argument) ?? reject('cannot cast null')) as Primitive);
  };
  return {
    names: ['value'],
    call(args, { value }) {
      if ((value === undefined) === (args.length === 0)) reject('a cast takes its values either by position or as value=');
      return apply(value !== undefined ? value : args.length === 1 ? args[0]! : new Choice(args, 'bare'));
    },
  };
}

function choice(form: 'choice' | 'zip'): OverrideFunction {
  return {
    names: [],
    call(args) {
      const [first] = args;
      if (first === undefined) reject(`${form} needs at least one value`);
      return new Choice(args.length === 1 && first instanceof Choice && first.form === 'bare' ? first.items : args, form);
    },
  };
}

function rangeBound(value: Argument | undefined): bigint | number {
  return typeof value === 'bigint' || typeof value === 'number' ? value : reject('range takes numbers: range(start,stop,step)');
}

function range(_: readonly Argument[], { start, stop, step = 1n }: Named): Range {
  if (stop === undefined || stop === null) return new Range(0n, rangeBound(start), rangeBound(step));
  return new Range(rangeBound(start), rangeBound(stop), rangeBound(step));
}

function sorted(items: readonly Argument[], reverse: boolean): Argument[] {
  const order = (a: Argument, b: Argument): number => compare(a, b) ?? reject(`cannot order ${argumentText(a)} and ${argumentText(b)}`);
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
  if (typeof reverse !== 'boolean') reject('reverse must be true or false');
  const subject = list ?? sweep ?? (args.length > 1 ? new Choice(args, 'bare') : args[0]);
  if (subject === undefined) reject('sort needs something to sort');
  if (subject instanceof Choice) return new Choice(sorted(subject.items, reverse), subject.form);
  if (subject instanceof Range) return sortedRange(subject, reverse);
  return Array.isArray(subject) ? sorted(subject, reverse) : subject;
}

function tag(args: readonly Argument[], { sweep }: Named): Argument {
  const all = sweep === undefined ? args : [...args, sweep];
  const last = all.at(-1);
  const isValid = isSweep(last) && !(last instanceof Glob) && all.slice(0, -1).every((label) => typeof label === 'string');
  return isValid ? last : reject('tag takes names, and then a choice or a range');
}

function patterns(argument: Argument | undefined): string[] {
  const values = [argumentValue(argument ?? [])].flat();
  return values.map((value) => (typeof value === 'string' ? value : reject('glob takes patterns: glob(a*,exclude=[ab])')));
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
      call: (_, { include, exclude }) => new Glob(patterns(include ?? reject('glob needs a pattern')), patterns(exclude)),
    },
    interval: { names: ['start', 'end'], call: () => reject('an interval has no points to sweep over', 'use range(start,stop,step)') },
    extend_list: { names: [], call: (args) => new Extension(args) },
  }),
);

function callFunction(name: string, args: readonly Argument[], named: ReadonlyMap<string, Argument>): Argument {
  const definition = FUNCTIONS.get(name) ?? reject(`${name} is not a known function`, suggestion(name, [...FUNCTIONS.keys()], 'functions'));
  const { names, fixed } = definition;
  // Quotes around a function's own argument only delimit it: choice('1') is swept as 1.
  const unquote = (argument: Argument): Argument =>
    argument instanceof Quoted && name !== 'extend_list' && name !== 'zip' ? argument.text : argument;
  if (fixed && args.length > names.length) reject(`${name} takes at most ${names.length} arguments`);
  const bound = new Map(fixed ? args.map((argument, i) => [names[i]!, unquote(argument)]) : []);
  for (const [key, argument] of named) {
    if (!names.includes(key)) reject(`${name} has no argument named ${key}`, suggestion(key, names, 'it has'));
    if (bound.has(key)) reject(`${name} is given ${key} twice`);
    bound.set(key, unquote(argument));
  }
  return definition.call(args.map(unquote), Object.fromEntries(bound));
}

export interface Override {
  /** No prefix, `+`, `++` and `~`. */
  readonly action: 'set' | 'add' | 'force' | 'delete';
  /** A dotted key, or a group with slashes. */
  readonly key: string;
  readonly package?: string;
  /** All that precedes the `=`. */
  readonly head: string;
  readonly argument: Argument;
  readonly origin: Origin & { readonly kind: 'override' };
}

/** An override with one value. For `~key` that is null. */
export interface Assignment extends Override {
  readonly path: readonly string[];
  readonly value: Value;
  /** The value lists items to append. */
  readonly extends: boolean;
}

const ID = '[A-Za-z_][\\w-]*';
const WORD = '[A-Za-z_$][\\w$-]*';
const STEP = `(?:${WORD}|0|[1-9](?:_?\\d)*)`;
const DOTTED = `${STEP}(?:\\.${STEP})+|${WORD}`;
const KEY = new RegExp(`${ID}(?:/${ID})+|${DOTTED}`, 'y');
const PACKAGE = new RegExp(DOTTED, 'y');
const CALL = new RegExp(`${ID}[ \\t]*\\([ \\t]*`, 'y');
const ARGUMENT_NAME = new RegExp(`${ID}[ \\t]*=[ \\t]*`, 'y');
const ACTIONS = { '': 'set', '+': 'add', '++': 'force', '~': 'delete' } as const;

function quoted(scanner: Scanner, mark: string): Quoted {
  let text = '';
  for (;;) {
    text += scanner.take(/[^\\'"]*/y)!;
    const backslashes = scanner.take(/\\*/y)!;
    const next = scanner.expect(/./sy, `a closing ${mark}`);
    text += next === mark ? '\\'.repeat(Math.floor(backslashes.length / 2)) : backslashes;
    if (next === mark && backslashes.length % 2 === 0) return new Quoted(text);
    text += next;
  }
}

function unquoted(scanner: Scanner): Argument {
  const pieces = scanner.repeated('a value', () => {
    return scanner.take(/\$\{[^}]+\}/y) ?? scanner.word() ?? scanner.take(TOKEN.colon) ?? scanner.take(TOKEN.space);
  });
  scanner.take(/[ \t]+$/y);
  return typedWord(pieces.join(''));
}

function call(scanner: Scanner, name: string): Argument {
  const positional: Argument[] = [];
  const named = new Map<string, Argument>();
  scanner.separated(/[ \t]*\)/y, ')', () => {
    const key = scanner.take(ARGUMENT_NAME)?.replace(/[ \t=]/g, '');
    if (key === undefined && named.size > 0) throw new ValueError(`in ${name}(), a positional argument follows a named one`);
    if (key === undefined) positional.push(element(scanner));
    else named.set(key, element(scanner));
  });
  return callFunction(name, positional, named);
}

function element(scanner: Scanner): Argument {
  const mark = scanner.take(TOKEN.quote);
  if (mark) return quoted(scanner, mark);
  if (scanner.take(TOKEN.openList)) return scanner.separated(TOKEN.closeList, ']', () => element(scanner));
  if (scanner.take(TOKEN.openMap))
    return new Map(scanner.separated(TOKEN.closeMap, '}', () => [mapKey(scanner), element(scanner)] as const));
  const opening = scanner.take(CALL);
  return opening ? call(scanner, opening.replace(/[ \t(]/g, '')) : unquoted(scanner);
}

function rightHandSide(scanner: Scanner): Argument {
  if (scanner.done) return '';
  const items = [element(scanner)];
  while (scanner.take(TOKEN.comma)) items.push(element(scanner));
  if (!scanner.done) scanner.unexpected('the end');
  const argument = items.length > 1 ? new Choice(items, 'bare') : items[0]!;
  const parts = argument instanceof Choice || argument instanceof Extension ? argument.items : isSweep(argument) ? [] : [argument];
  parts.forEach(argumentValue);
  return argument;
}

/** The override with its value as text, quoted for the grammar and again for a POSIX shell. */
function asText(head: string, value: string): string {
  return `'${`${head}=${quote(value)}`.replaceAll("'", "'\\''")}'`;
}

function quotingHint(head: string, value: string): string | undefined {
  if (/^[“‘„].*[”’“]$/s.test(value)) return `curly quotes do not quote; write ${asText(head, value.slice(1, -1))}`;
  if (FUNCTIONS.has(/^\w*(?=\()/.exec(value)?.[0] ?? '') || value.length > 1000) return undefined;
  if (/^[[{]/.test(value))
    return `lists are [a,"b c"] and maps are {key:value}, with unquoted keys; if it is text, write ${asText(head, value)}`;
  return `if it is text, write ${asText(head, value)}`;
}

export function parseOverride(text: string): Override {
  const origin = { kind: 'override', text } as const;
  const scanner = new Scanner(text);
  let hint: string | undefined = 'an override is key=value, +key=value, ++key=value or ~key, with no spaces around the =';
  try {
    const action = ACTIONS[scanner.take(/~|\+{0,2}/y) as keyof typeof ACTIONS];
    const key = scanner.expect(KEY, 'a key');
    if (key.split('.').length > LIMITS.depth) throw new ValueError(`it is nested deeper than the limit of ${LIMITS.depth} levels`);
    const target = scanner.take(/@/y) ? (scanner.take(PACKAGE) ?? '') : undefined;
    const head = text.slice(0, scanner.position);
    if (action === 'delete' && scanner.done) return { action, key, package: target, head, argument: null, origin };
    scanner.expect(/=[ \t]*/y, '"="');
    hint = quotingHint(head, text.slice(scanner.position));
    return { action, key, package: target, head, argument: rightHandSide(scanner), origin };
  } catch (error) {
    if (!(error instanceof ValueError)) throw error;
    return fail(origin, error.message, [error.hint, hint].filter(Boolean).join('\n  '));
  }
}

function assignmentOf(override: Override): Assignment {
  const { argument, head, key, origin } = override;
  if (argument instanceof Choice && argument.form === 'bare') {
    const value = origin.text.slice(head.length + 1);
    fail(
      origin,
      `${key} is given several values`,
      `for a list, write ${head}=[${value}]; for text, ${asText(head, value)}; for a sweep, add --multirun`,
    );
  }
  if (isSweep(argument)) fail(origin, `${key} is given a sweep`, 'add --multirun');
  const isExtension = argument instanceof Extension;
  return { ...override, path: key.split('.'), value: argumentValue(isExtension ? argument.items : argument), extends: isExtension };
}

/** Overrides without sweeps. All faulty ones are reported together. */
export function parseAssignments(texts: readonly string[]): Assignment[] {
  const problems: Problem[] = [];
  const assignments = texts.flatMap((text) => collecting(problems, () => assignmentOf(parseOverride(text))) ?? []);
  if (problems.length > 0) throw new ConfigError(problems);
  return assignments;
}
