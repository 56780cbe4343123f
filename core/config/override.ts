import { type Argument, Choice, Extension, Quoted, argumentValue, isSweep, quote } from './argument.js';
import { callFunction, isFunctionName } from './functions.js';
import { LIMITS } from './limits.js';
import type { Origin } from './node.js';
import { ConfigError, type Problem, collecting, fail } from './problem.js';
import type { Value } from './python.js';
import { Scanner, TOKEN, ValueError, mapKey, typedWord } from './scanner.js';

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
  let text = '';
  for (;;) {
    const piece =
      scanner.take(/\$\{[^}]+\}/y) ??
      scanner.take(TOKEN.escape)?.slice(1) ??
      scanner.take(TOKEN.word) ??
      scanner.take(TOKEN.colon) ??
      scanner.take(TOKEN.space);
    if (piece === undefined) break;
    text += piece;
  }
  if (text === '') scanner.unexpected('a value');
  scanner.take(/[ \t]+$/y);
  return typedWord(text);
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
  if (isFunctionName(/^\w*(?=\()/.exec(value)?.[0] ?? '') || value.length > 1000) return undefined;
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
