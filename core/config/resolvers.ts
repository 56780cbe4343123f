// The resolvers that `${name:…}` calls: arithmetic with Python's results, OmegaConf's `oc.*`, and those that the caller adds.
import { messageOf } from '../base/errors.js';
import { parseArgument } from './interpolation.js';
import { LIMITS } from './limits.js';
import { fromPlain, isContainer, isMap, MISSING, pathText, toPlain, type MapNode, type Node, type Origin } from './node.js';
import { abridge, ConfigError, type Problem } from './problem.js';
import { compare, numberOf, represent, valueOf, type Value } from './python.js';
import { Absence, Place, type Environment, type Operand, type Operator, type Resolution } from './resolve.js';
import { ValueError } from './scanner.js';
import { parseYaml } from './yaml.js';

type Binary = (a: Value, b: Value) => Value;
type Arithmetic<T> = (a: T, b: T) => T | number;

const LARGEST_INT = 10n ** BigInt(LIMITS.intDigits);

function refuse(a: Value, b: Value): never {
  throw new ValueError(`it does not apply to ${abridge(represent(a))} and ${abridge(represent(b))}`, 'give two numbers');
}

/** Two ints go to `ints`, and a float makes both floats. `+`, `-` and `*` are written alike for both. */
function numeric(floats: Arithmetic<number>, ints = floats as unknown as Arithmetic<bigint>): Binary {
  return (a, b) => {
    const [x, y] = [numberOf(a) ?? refuse(a, b), numberOf(b) ?? refuse(a, b)];
    if (typeof x !== 'bigint' || typeof y !== 'bigint') return floats(Number(x), Number(y));
    const result = ints(x, y);
    if (typeof result === 'bigint' && (result >= LARGEST_INT || result <= -LARGEST_INT)) {
      throw new ValueError(`a number has at most ${LIMITS.intDigits} digits`);
    }
    return result;
  };
}

function dividing(operation: Binary): Binary {
  return (a, b) => {
    if (compare(b, 0) === 0 && !Number.isNaN(b)) throw new ValueError('division by zero');
    return operation(a, b);
  };
}

function repeat(sequence: string | readonly Value[], count: bigint): Value {
  const times = sequence.length === 0 ? 0 : Math.max(0, Number(count));
  if (sequence.length * times > LIMITS.values) throw new ValueError(`the result is longer than the limit of ${LIMITS.values}`);
  return typeof sequence === 'string' ? sequence.repeat(times) : Array.from({ length: times }, () => sequence).flat();
}

const sum = numeric((a, b) => a + b);
const product = numeric((a, b) => a * b);
const quotient = (a: bigint | number, b: bigint | number): number => Number(a) / Number(b);

function add(a: Value, b: Value): Value {
  if (typeof a === 'string' && typeof b === 'string') return a + b;
  return Array.isArray(a) && Array.isArray(b) ? [...a, ...b] : sum(a, b);
}

function mul(a: Value, b: Value): Value {
  const [sequence, count] = typeof a === 'bigint' ? [b, a] : [a, b];
  return (typeof sequence === 'string' || Array.isArray(sequence)) && typeof count === 'bigint' ? repeat(sequence, count) : product(a, b);
}

/** Rounds towards minus infinity, where `/` on bigints rounds towards zero. */
function floorOfInts(a: bigint, b: bigint): bigint {
  return a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n);
}

/** From the exact remainder: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10. */
function floorOfFloats(a: number, b: number): number {
  const remainder = a % b;
  return Math.round((a - remainder) / b) - (remainder !== 0 && remainder < 0 !== b < 0 ? 1 : 0);
}

/** Python's operators. */
const ARITHMETIC: Readonly<Record<string, Binary>> = {
  add,
  sub: numeric((a, b) => a - b),
  mul,
  div: dividing(numeric(quotient, quotient)),
  floordiv: dividing(numeric(floorOfFloats, floorOfInts)),
  max: (a, b) => ((compare(a, b) ?? refuse(a, b)) < 0 ? b : a),
  min: (a, b) => ((compare(a, b) ?? refuse(a, b)) > 0 ? b : a),
};

export interface ResolverContext {
  /** The dotted key whose value is being resolved. */
  readonly key: string;
  /** Where the interpolation was written. */
  readonly origin: Origin;
}

/** `${name:a,b}` calls it with `[a, b]` as plain values. A whole number that it returns is an int. */
export type Resolver = (args: readonly unknown[], context: ResolverContext) => unknown;

export interface ResolveOptions {
  /** Added to the built-in resolvers, by name. */
  readonly resolvers?: Readonly<Record<string, Resolver>>;
  /** What `oc.env` reads; `process.env` unless given. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Told of deprecated keys and of text that is probably a typo. */
  readonly onWarning?: (problem: Problem) => void;
}

export function taking(least: number, most: number, operator: Operator): Operator {
  return (args, at, resolution) => {
    if (args.length >= least && args.length <= most) return operator(args, at, resolution);
    throw new ValueError(`it takes ${least === most ? least : `${least} or ${most}`} argument${most > 1 ? 's' : ''}, not ${args.length}`);
  };
}

export function textOf(operand: Operand | undefined, what: string): string {
  if (typeof operand !== 'string') throw new ValueError(`${what} must be text`);
  return operand;
}

export function existing(key: Operand | undefined, at: Place, resolution: Resolution): Place {
  const found = resolution.select(textOf(key, 'the key'), at);
  if (found instanceof Absence) throw found.explain();
  return found;
}

function mapAt(key: Operand | undefined, at: Place, resolution: Resolution): Place & { node: MapNode } {
  const place = resolution.follow(existing(key, at, resolution));
  if (!place.hasChildren || !isMap(place.node)) throw new ValueError(`${String(key)} is not a map`);
  return place as Place & { node: MapNode };
}

/** Makes `node` part of the config, where the interpolation stands. */
function graft(node: Node, at: Place): Place {
  return new Place(node, at.parent, at.key);
}

const env: Operator = ([key, fallback], at, resolution) => {
  const name = textOf(key, 'the name of the variable');
  const { variables } = resolution.environment;
  at.reads.push({ kind: 'env', name });
  const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
  if (value !== undefined) return value;
  if (fallback === undefined)
    throw new ValueError(`the environment variable ${name} is not set`, `set it, or give a default: \${oc.env:${name},default}`);
  return fallback === null ? null : resolution.spell(fallback, at);
};

const select: Operator = ([key, fallback = null], at, resolution) => {
  const found = resolution.select(textOf(key, 'the key'), at);
  const value = found instanceof Absence ? MISSING : resolution.operand(found);
  return value === MISSING ? fallback : value;
};

const decode: Operator = ([text], at, resolution) => {
  return text === null ? null : resolution.evaluate(parseArgument(textOf(text, 'the argument of oc.decode')), at);
};

const create: Operator = ([source = null], at, resolution) => {
  if (source === null) return null;
  const node = typeof source === 'string' ? parseYaml(source, at.node.origin).root : resolution.nodeOf(source, at, false);
  if (!isContainer(node)) throw new ValueError('oc.create takes a map, a list or YAML text');
  return graft(node, at);
};

const deprecated: Operator = ([key, template = '$OLD_KEY is deprecated: use $NEW_KEY'], at, resolution) => {
  const target = existing(key, at, resolution);
  const message = textOf(template, 'the message').replace(/\$(OLD|NEW)_KEY/g, (_, which) => (which === 'OLD' ? at : target).name);
  resolution.environment.warn({ origin: at.node.origin, message });
  return resolution.operand(target);
};

const keys: Operator = ([key], at, resolution) => {
  return graft(resolution.nodeOf([...mapAt(key, at, resolution).node.value.keys()], at, false), at);
};

const values: Operator = ([key], at, resolution) => {
  // The references sit in a list, one level further down.
  const prefix = textOf(key, 'the key').replace(/^\./, '..');
  const references = [...mapAt(key, at, resolution).node.value.keys()].map((name) => `\${${prefix}.${name}}`);
  return graft(resolution.nodeOf(references, at, false), at);
};

function binary(operation: Binary): Operator {
  return taking(2, 2, (args, at, resolution) => {
    const [a, b] = args.map((argument) => valueOf(resolution.nodeOf(argument, at, true)));
    const result = operation(a!, b!);
    if (typeof result === 'string') resolution.charge(result.length, at);
    return result;
  });
}

const BUILT_IN: ReadonlyMap<string, Operator> = new Map([
  ['oc.env', taking(1, 2, env)],
  ['oc.select', taking(1, 2, select)],
  ['oc.decode', taking(1, 1, decode)],
  ['oc.create', taking(1, 1, create)],
  ['oc.deprecated', taking(1, 2, deprecated)],
  ['oc.dict.keys', taking(1, 1, keys)],
  ['oc.dict.values', taking(1, 1, values)],
  ...Object.entries(ARITHMETIC).map(([name, operation]) => [name, binary(operation)] as const),
]);

function userOperator(resolver: Resolver): Operator {
  return (args, at, resolution) => {
    const plain = args.map((argument) => toPlain(resolution.nodeOf(argument, at, true)));
    const { origin } = at.node;
    try {
      const result = resolver(plain, { key: pathText(at.path), origin });
      if (result instanceof Promise) throw new Error('a resolver must return its value, not a promise');
      if (result instanceof Date || result instanceof Map || result instanceof Set || typeof result === 'function') {
        throw new Error(`a resolver must return text, a number, a boolean, null, an array or an object, not a ${result.constructor.name}`);
      }
      return valueOf(fromPlain(result, origin));
    } catch (error) {
      const problem = error instanceof ConfigError ? error.problems[0] : undefined;
      throw new ValueError(problem?.message ?? messageOf(error), problem?.hint);
    }
  };
}

export function environmentOf(options: ResolveOptions = {}): Environment {
  const own = Object.entries(options.resolvers ?? {}).map(([name, resolver]) => [name, userOperator(resolver)] as const);
  return { operators: new Map([...BUILT_IN, ...own]), variables: options.env ?? process.env, warn: options.onWarning ?? (() => {}) };
}
