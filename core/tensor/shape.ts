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

/** Symbolic sizes have no sum, so a joined axis becomes a symbol of its own. */
export function joined(dims: Shape): Dim {
  if (dims.every((dim) => typeof dim === 'number')) return dims.reduce((total, dim) => total + dim, 0);
  return `(${dims.join('+').replaceAll('*', '·')})`;
}
