// Resolves a tree's interpolations. It reports cycles, and stops a config that would expand past the limits.
import { parseInterpolation, type Expression, type Parts } from './interpolation.js';
import { excessOf, extentOf, LIMITS, type Extents } from './limits.js';
import {
  childOf, isContainer, isInterpolation, isList, isMap, MISSING, pathText, type Key, type Node, type Path, type Read, type Scalar,
} from './node.js';
import { abridge, collecting, ConfigError, fail, type Problem } from './problem.js';
import { spell, valueOf } from './python.js';
import { ValueError } from './scanner.js';
import { suggestion } from './suggest.js';

/** A node at one position in a tree, with what has been worked out about it. A shared node has a place for each position. */
export class Place {
  /** Where its interpolation leads. */
  target?: Place | ConfigError | 'pending';
  resolved?: Node | 'pending';
  readonly reads: Read[] = [];
  private children?: Map<Key, Place>;

  constructor(
    readonly node: Node,
    readonly parent?: Place,
    readonly key?: Key,
    /** A resolver's result: its text is not interpolated again. */
    readonly literal: boolean = false,
  ) {}

  get path(): Key[] {
    return this.parent && this.key !== undefined ? [...this.parent.path, this.key] : [];
  }

  get name(): string {
    return pathText(this.path) || 'the config';
  }

  get root(): Place {
    return this.parent?.root ?? this;
  }

  get hasChildren(): boolean {
    return isContainer(this.node) && !this.literal;
  }

  child(key: Key): Place | undefined {
    const node = childOf(this.node, key);
    if (!node) return undefined;
    const canonical = isList(this.node) ? Number(key) : key;
    this.children ??= new Map();
    let place = this.children.get(canonical);
    if (!place) this.children.set(canonical, (place = new Place(node, this, canonical)));
    return place;
  }

  isWithin(other: Place): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }
}

/** What an expression gives. A map or list of the config is passed as its place, unresolved. */
export type Operand = Scalar | Place | readonly Operand[] | ReadonlyMap<Key, Operand>;

/** A resolver as the engine calls it; `at` holds the interpolation. */
export type Operator = (args: readonly Operand[], at: Place, resolution: Resolution) => Operand;

export interface Environment {
  readonly operators: ReadonlyMap<string, Operator>;
  readonly variables: Readonly<Record<string, string | undefined>>;
  warn(problem: Problem): void;
}

/** Why a key leads nowhere. Explained on demand: `oc.select` meets absent keys all the time, and only falls back. */
export class Absence {
  constructor(
    private readonly key: string,
    private readonly step: string,
    private readonly last: Place,
  ) {}

  explain(): ValueError {
    const { key, step, last } = this;
    if (last.node.value === MISSING) return new ValueError(`${last.name} is missing (???)`, 'give it a value');
    if (!last.hasChildren) return new ValueError(`${last.name} is not a map or list of the config, so it has no ${step}`);
    const keys = isMap(last.node) ? [...last.node.value.keys()].filter((known) => typeof known === 'string') : [];
    return new ValueError(`there is no key ${key}`, suggestion(step, keys, `${last.name} has`));
  }
}

function operandOf(place: Place): Operand {
  if (place.hasChildren) return place;
  return isContainer(place.node) ? valueOf(place.node) : (place.node.value as Scalar);
}

/** Resolves the interpolations of one tree on demand, each once. */
export class Resolution {
  readonly root: Place;
  /** Of the values that `tree` could not resolve; it leaves those as `???`. */
  readonly problems: Problem[] = [];
  private readonly waiting: Place[] = [];
  private characters = 0;
  private steps = 0;
  private nesting = 0;
  /** Once a limit is passed, nothing more is resolved. */
  private excess?: ConfigError;

  /** A tree that is still being merged must bring its own `extents`, since its sizes will change. */
  constructor(
    root: Node,
    readonly environment: Environment,
    private readonly extents?: Extents,
  ) {
    this.root = new Place(root);
  }

  placeAt(path: Path): Place | undefined {
    return path.reduce<Place | undefined>((place, key) => place?.child(key), this.root);
  }

  /** The place that `place` stands for: itself, unless it is an interpolation. */
  follow(place: Place): Place {
    const text = place.node.value;
    if (place.literal || !isInterpolation(text)) return place;
    if (place.target instanceof Place) return place.target;
    if (place.target instanceof ConfigError) throw place.target;
    if (place.target === 'pending') this.failOnCycle(place);
    this.enter(place);
    place.target = 'pending';
    try {
      const result = this.evaluate(parseInterpolation(text), place);
      place.target = result instanceof Place ? result : new Place(this.nodeOf(result, place, true), place.parent, place.key, true);
      return place.target;
    } catch (error) {
      const message = `${place.name}: cannot resolve ${abridge(text)}`;
      const located = error instanceof ValueError && {
        origin: place.node.origin,
        message: `${message}: ${error.message}`,
        hint: error.hint,
      };
      place.target = located ? new ConfigError([located]) : error instanceof ConfigError ? error : undefined;
      throw place.target ?? error;
    } finally {
      this.waiting.pop();
    }
  }

  /** The subtree at `place` with every interpolation replaced by its value. Parts without any are shared, not copied. */
  tree(place: Place = this.root): Node {
    const { node } = place;
    if (place.literal || !extentOf(node, this.extents).interpolates) return node;
    if (place.resolved === 'pending') this.failOnCycle(place);
    if (place.resolved) return place.resolved;
    place.resolved = 'pending';
    const resolved = collecting(this.problems, () => (isContainer(node) ? this.container(place) : this.leaf(place)));
    return (place.resolved = resolved ?? {
      ...node,
      value: MISSING,
      interpolation: { text: isContainer(node) ? '' : String(node.value), reads: [] },
    });
  }

  /** Like `tree`, but throws all the problems. */
  wholeTree(place: Place = this.root): Node {
    const before = this.problems.length;
    const tree = this.tree(place);
    if (this.problems.length > before) throw new ConfigError(this.problems.slice(before));
    return tree;
  }

  /** Follows `key` from the root, or from `at` when it starts with dots. The result may be `???`. */
  select(key: string, at: Place): Place | Absence {
    const dots = /^\.*/.exec(key)![0].length;
    let place: Place | undefined = dots === 0 ? this.root : at;
    for (let i = 0; i < dots; i++) place = place?.parent;
    if (!place) throw new ValueError(`${key} climbs above the top of the config`);
    const rest = key.slice(dots);
    for (const step of rest === '' ? [] : rest.replace(/^\[|\]/g, '').split(/[.[]/)) {
      place = this.follow(place);
      if (isList(place.node) && !/^-?\d+$/.test(step)) throw new ValueError(`${place.name} is a list, and ${step} is not an index`);
      const child: Place | undefined = place.hasChildren ? place.child(step) : undefined;
      if (!child) return new Absence(key, step, place);
      place = child;
    }
    at.reads.push({ kind: 'key', path: place.path });
    return place;
  }

  evaluate(expression: Expression, at: Place): Operand {
    if (++this.steps > LIMITS.steps) this.stop(at, `takes more than the limit of ${LIMITS.steps} steps`);
    if (this.nesting >= 2 * LIMITS.references) this.stop(at, `leads through more than the limit of ${LIMITS.references} interpolations`);
    this.nesting++;
    try {
      return this.dispatch(expression, at);
    } finally {
      this.nesting--;
    }
  }

  /** The value at a selected place. */
  operand(place: Place): Operand {
    return operandOf(this.follow(place));
  }

  /** An operand as a node; the config's maps and lists within it are resolved or left as written. */
  nodeOf(operand: Operand, at: Place, resolved: boolean): Node {
    if (operand instanceof Place) return resolved ? this.wholeTree(operand) : operand.node;
    const convert = (item: Operand): Node => this.nodeOf(item, at, resolved);
    const { origin } = at.node;
    if (typeof operand !== 'object' || operand === null) return { value: operand, origin };
    const value = Array.isArray(operand)
      ? operand.map(convert)
      : new Map([...(operand as Map<Key, Operand>)].map(([key, item]) => [key, convert(item)]));
    const excess = excessOf(extentOf({ value, origin }, this.extents));
    if (excess) throw new ValueError(`it ${excess}`);
    return { value, origin };
  }

  /** An operand as Python spells it in a string. */
  spell(operand: Operand, at: Place): string {
    return spell(valueOf(this.nodeOf(operand, at, false)));
  }

  /** Counts text that interpolation is about to make. */
  charge(characters: number, at: Place): void {
    this.characters += characters;
    if (this.characters > LIMITS.characters) this.stop(at, `takes interpolation past the limit of ${LIMITS.characters} characters`);
  }

  private stop(place: Place, reason: string): never {
    const first = this.waiting.find((other) => !isContainer(other.node)) ?? place;
    throw (this.excess ??= new ConfigError([{ origin: first.node.origin, message: `${abridge(first.name)} ${reason}` }]));
  }

  private dispatch(expression: Expression, at: Place): Operand {
    switch (expression.kind) {
      case 'constant':
        return expression.value;
      case 'text':
        return this.text(expression.parts, at);
      case 'list':
        return expression.items.map((item) => this.evaluate(item, at));
      case 'map':
        return new Map(expression.entries.map(([key, item]) => [key, this.evaluate(item, at)]));
      case 'reference':
        return this.reference(this.name(expression.key, at), at);
      case 'call':
        return this.call(this.name(expression.name, at), expression.args, at);
    }
  }

  private enter(place: Place): void {
    if (this.excess || this.waiting.length >= LIMITS.references) {
      this.stop(place, `leads through more than the limit of ${LIMITS.references} interpolations`);
    }
    this.waiting.push(place);
  }

  private failOnCycle(place: Place): never {
    const cycle = this.waiting.slice(Math.max(0, this.waiting.indexOf(place)));
    const names = [...cycle, place].map((step) => step.name);
    const origin = (cycle.find((step) => !isContainer(step.node)) ?? place).node.origin;
    return fail(origin, `these values refer to each other in a cycle: ${abridge(names.join(' → '))}`, 'give one of them a plain value');
  }

  private leaf(place: Place): Node {
    const target = this.follow(place);
    this.enter(place);
    try {
      return { ...place.node, value: this.tree(target).value, interpolation: { text: place.node.value as string, reads: place.reads } };
    } finally {
      this.waiting.pop();
    }
  }

  private container(place: Place): Node {
    const { node } = place;
    const resolveChild = (child: Node, key: Key): Node => {
      return isContainer(child) || isInterpolation(child.value) ? this.tree(place.child(key)) : child;
    };
    this.enter(place);
    try {
      const entries = new Map<Key, Node>();
      if (isMap(node)) node.value.forEach((child, key) => entries.set(key, resolveChild(child, key)));
      const resolved = { ...node, value: isList(node) ? node.value.map(resolveChild) : entries };
      const excess = excessOf(extentOf(resolved, this.extents));
      return excess ? this.stop(place, excess) : resolved;
    } finally {
      this.waiting.pop();
    }
  }

  private text(parts: Parts, at: Place): string {
    let text = '';
    for (const part of parts) {
      const piece = typeof part === 'string' ? part : this.spell(this.evaluate(part, at), at);
      this.charge(piece.length, at);
      text += piece;
    }
    return text;
  }

  private name(parts: Parts, at: Place): string {
    let name = '';
    for (const part of parts) {
      const piece = typeof part === 'string' ? part : this.evaluate(part, at);
      if (typeof piece !== 'string') throw new ValueError(`a nested interpolation must give text, not ${abridge(this.spell(piece, at))}`);
      name += piece;
    }
    return name;
  }

  private reference(key: string, at: Place): Operand {
    const found = this.select(key, at);
    if (found instanceof Absence) throw found.explain();
    if (found.node.value === MISSING) throw new ValueError(`${found.name} is missing (???)`, 'give it a value');
    const target = this.follow(found);
    if (target.hasChildren && at.parent?.isWithin(target)) throw new ValueError(`${target.name} contains this value, which makes a cycle`);
    return operandOf(target);
  }

  private call(name: string, args: readonly Expression[], at: Place): Operand {
    const { operators } = this.environment;
    const operator = operators.get(name);
    if (!operator) throw new ValueError(`${name} is not a known resolver`, suggestion(name, [...operators.keys()], 'resolvers'));
    const operands = args.map((argument) => this.evaluate(argument, at));
    at.reads.push({ kind: 'resolver', name });
    return operator(operands, at, this);
  }
}
