// Shapes whose sizes may be symbols, so that one graph serves batches of every size.
/** A size known while tracing, or a product known only at run time, such as `3*blocks*width`. */
export type Dim = number | string;
export type Shape = readonly Dim[];

interface Monomial {
  coefficient: number;
  symbols: string[];
}

function parse(dims: Shape): Monomial {
  const factors = dims.flatMap((dim) => String(dim).split('*'));
  const isSymbol = (factor: string): boolean => Number.isNaN(Number(factor));
  return {
    coefficient: factors.filter((factor) => !isSymbol(factor)).reduce((total, factor) => total * Number(factor), 1),
    symbols: factors.filter(isSymbol).sort(),
  };
}

function print({ coefficient, symbols }: Monomial): Dim {
  if (symbols.length === 0) return coefficient;
  return (coefficient === 1 ? symbols : [coefficient, ...symbols]).join('*');
}

export function product(dims: Shape): Dim {
  return print(parse(dims));
}

export function show(shape: Shape): string {
  return `[${shape.join(', ')}]`;
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((dim, axis) => dim === b[axis]);
}

/** `target` with its −1, if it has one, replaced by what keeps the number of elements. */
export function reshaped(source: Shape, target: Shape): Shape {
  const rest = parse(source);
  const given = parse(target.filter((dim) => dim !== -1));
  rest.coefficient /= given.coefficient;
  let fits = true;
  for (const symbol of given.symbols) {
    const at = rest.symbols.indexOf(symbol);
    if (at < 0) fits = false;
    else rest.symbols.splice(at, 1);
  }
  const free = print(rest);
  fits &&= target.includes(-1) ? typeof free === 'string' || Number.isInteger(free) : free === 1;
  if (!fits) throw new Error(`cannot reshape ${show(source)} to ${show(target)}`);
  return target.map((dim) => (dim === -1 ? free : dim));
}

/** NumPy's rule. */
export function broadcast(...shapes: Shape[]): Shape {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) => {
    const sizes = new Set(shapes.map((shape) => shape[axis - rank + shape.length] ?? 1));
    sizes.delete(1);
    if (sizes.size > 1) throw new Error(`cannot broadcast ${shapes.map(show).join(' with ')}`);
    return [...sizes][0] ?? 1;
  });
}

/** How a size follows from others. A `part` is at most its operand. */
interface Definition {
  readonly kind: 'product' | 'sum' | 'quotient' | 'part';
  readonly operands: Shape;
}

/** A symbol's name spells its definition, so this only saves parsing it. */
const definitions = new Map<string, Definition>();

function define(spelling: string, kind: Definition['kind'], operands: Shape): Dim {
  const symbol = spelling.replaceAll('*', '·');
  definitions.set(symbol, { kind, operands });
  return symbol;
}

/** Undefined for a symbol that an input brings. */
export function definitionOf(dim: string): Definition | undefined {
  if (!dim.includes('*')) return definitions.get(dim);
  const { coefficient, symbols } = parse([dim]);
  if (coefficient > 0 && coefficient < 1) return { kind: 'quotient', operands: [product(symbols), 1 / coefficient] };
  return { kind: 'product', operands: [coefficient, ...symbols] };
}

/** Rounded up, and at least 1. */
export function quotient(a: Dim, b: Dim): Dim {
  if (typeof a === 'number' && typeof b === 'number') return Math.max(1, Math.ceil(a / b));
  return define(`⌈${a}÷${b}⌉`, 'quotient', [a, b]);
}

/** A size that depends on a tensor's values. */
export function partOf(whole: Dim): Dim {
  return define(`(≤${whole})`, 'part', [whole]);
}

/** A size's value, given those of the inputs' symbols. A part counts as the whole. */
export function valueOf(dim: Dim, symbols: Readonly<Record<string, number>>): number {
  if (typeof dim === 'number') return dim;
  if (Object.hasOwn(symbols, dim)) return symbols[dim]!;
  const definition = definitionOf(dim);
  if (!definition) throw new Error(`the size ${dim} has no value`);
  const values = definition.operands.map((operand) => valueOf(operand, symbols));
  if (definition.kind === 'quotient') return quotient(values[0]!, values[1]!) as number;
  return values.reduce((total, value) => (definition.kind === 'sum' ? total + value : total * value));
}

/** Symbolic sizes have no sum, so a joined axis becomes a symbol of its own. */
export function joined(dims: Shape): Dim {
  if (dims.every((dim) => typeof dim === 'number')) return dims.reduce((total, dim) => total + dim, 0);
  return define(`(${dims.join('+')})`, 'sum', dims);
}
