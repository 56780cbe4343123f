// Turns an answer's LaTeX into tokens. Temml parses it: commands and their arguments, scripts, fonts, delimiters and environments.
// A token is one character, a command such as `\frac`, or `"` and then a text. Arguments follow their command between `{` and `}`.
import temml from 'temml';

// Temml's types describe its ES module as if it were CommonJS.
const { __parse: parse } = temml as unknown as typeof temml.default;

/** An answer that is not mathematics of a kind known here. It can still equal another by its spelling. */
export class Unreadable extends Error {}

/** The fields of Temml's nodes that are read here. */
interface Node {
  readonly type: string;
  readonly text?: string;
  readonly name?: string;
  readonly font?: string;
  readonly left?: string;
  readonly right?: string;
  readonly hasBarLine?: boolean;
  readonly body?: Tree;
  readonly base?: Node;
  readonly sub?: Node;
  readonly sup?: Node;
  readonly numer?: Node;
  readonly denom?: Node;
  readonly index?: Node;
}
type Tree = Node | readonly Tree[];

export const FUNCTIONS = 'arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|exp|log|ln';
export const GREEK = 'alpha|beta|gamma|delta|epsilon|theta|lambda|mu|rho|sigma|tau|phi|varphi|psi|omega|Delta|Omega';

/** Each token, and its other spellings. */
const SPELLINGS: Readonly<Record<string, string>> = {
  '*': '\\cdot \\times × · ⋅ ∗ \\ast',
  '/': '\\div ÷',
  '-': '−',
  '±': '\\pm',
  '∓': '\\mp',
  '<': '\\lt',
  '>': '\\gt',
  '≤': '\\le \\leq \\leqslant',
  '≥': '\\ge \\geq \\geqslant',
  '≠': '\\ne \\neq',
  '≈': '\\approx',
  '∈': '\\in',
  '∪': '\\cup',
  '∞': '\\infty',
  '∅': '\\emptyset \\varnothing',
  'π': '\\pi',
  '%': '\\%',
  ',': ';',
  '(': '\\langle',
  ')': '\\rangle',
  '[': '\\lbrack',
  ']': '\\rbrack',
  '\\{': '\\lbrace',
  '\\}': '\\rbrace',
  '|': '\\vert \\lvert \\rvert \\mid',
  '⌊': '\\lfloor',
  '⌋': '\\rfloor',
  '⌈': '\\lceil',
  '⌉': '\\rceil',
};
const TOKENS = new Map(Object.entries(SPELLINGS).flatMap(([token, others]) => others.split(' ').map((other) => [other, token])));

/** Temml sees no other command: a macro that a reply defined could double its own length at each expansion. */
const STRUCTURE = 'frac|binom|sqrt|overline|text|mathbb|left|right|over|choose|(?:begin|end)\\{(?:[pb]?matrix|array)\\}';
const COMMAND = new RegExp(`^\\\\(?:${STRUCTURE}|${FUNCTIONS}|${GREEK}|[\\\\{}])$`);

/** In order. They remove what changes only the look, and write as LaTeX what people type as plain text. */
const REWRITES: readonly (readonly [RegExp, string])[] = [
  [/(?<=\d)(?:,\\!\s*|\{,\})(?=\d{3})/g, ''],
  [/(\\\\)|\\[,;:! ]|~|\\q?quad|\\(?:display|text)style|\\[bB]igg?[lr]?\b|\\(?:boxed|fbox|rm|bf)\b|\\[()[\]]|\\?\$|[€£¥]|\*\*/g, '$1 '],
  [/\\[dtc](?=frac|binom)/g, '\\'],
  [/\\math(?:bf|it)\s*\{([a-zA-Z])\}/g, ' $1'],
  [/\\(?:text(?:bf|it|rm|normal)|math(?:bf|it|rm)|mbox|operatorname)\b/g, '\\text'],
  [/\\text\s*\{([^a-zA-Z{}]*|[ei])\}/g, '$1'],
  [/\^\s*(?:\\circ|\{\s*\\circ\s*\})|\\degree/g, '°'],
  [/\\text\s*\{\s*percent\s*\}|\bpercent\b|\\?%/g, '\\%'],
  ...Object.entries({ hundred: 2, thousand: 3, million: 6, billion: 9, trillion: 12 }).map(([word, zeros]) => {
    return [new RegExp(`(?<=[\\d}])\\s*(\\\\text\\s*\\{\\s*)?${word}\\b`, 'gi'), `*10^{${zeros}} $1`] as const;
  }),
  [/,?\s*(?:\\text\s*\{[\s,]*(?:and|or)\s*\}|\s(?:and|or)\s)/g, ', '],
  [/^\s+|[\s.]+$/g, ''],
  [new RegExp(`(?<![\\\\a-zA-Z{])(sqrt|pi|${FUNCTIONS})(?![a-zA-Z])`, 'g'), '\\$1'],
  [/√\s*(\d+)?/g, '\\sqrt $1'],
  [/(\\sqrt|\^)\s*(?:\(([^()]*)\)|(-?\d+))/g, '$1{$2$3}'],
  [/(?<=\d) +(\d+)\/(\d+)/g, '\\frac{$1}{$2}'],
  [/^(-?(?:\d\.\d+|1))e([+-]?\d+)$/i, '$1*10^{$2}'],
  [/^\s*(-?\d[\d.,/]*(?:\*10\^\{\d+\})?) +((?:[a-z]{3,}|[ckm]m|kg|ft)(?: [a-z]+)*)/i, '$1\\text{$2}'],
];

/** Outside brackets, a comma with no space and then three digits groups thousands. */
function withoutGrouping(text: string): string {
  if (/[([]|\\\{/.test(text)) return text;
  return text.replace(/(?<![\d.]|\d,)\d{1,3}(?:,\d{3})+(?!,?\d)/g, (number) => number.replaceAll(',', ''));
}

export function tidied(answer: string): string {
  return withoutGrouping(REWRITES.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), answer));
}

function flatten(tree: Tree | undefined): string[] {
  if (!tree) return [];
  if (!('type' in tree)) return tree.flatMap(flatten);
  const { type, body } = tree;
  const group = (part: Tree | undefined): string[] => ['{', ...flatten(part), '}'];
  const symbol = (text = '.'): string => TOKENS.get(text) ?? text;
  switch (type) {
    case 'atom':
    case 'mathord':
    case 'textord':
    case 'op':
      return [symbol(tree.text ?? tree.name)];
    // Temml puts a rule, as a strut, under the root of a short letter.
    case 'rule':
    case 'spacing':
      return [];
    case 'ordgroup':
      return flatten(body);
    case 'leftright':
    case 'delimiter':
      return [symbol(tree.left), ...flatten(body), symbol(tree.right)];
    case 'supsub':
      return [...flatten(tree.base), ...(tree.sub ? ['_', ...group(tree.sub)] : []), ...(tree.sup ? ['^', ...group(tree.sup)] : [])];
    case 'genfrac':
      return [tree.hasBarLine ? '\\frac' : '\\binom', ...group(tree.numer), ...group(tree.denom)];
    case 'sqrt':
      return ['\\sqrt', ...(tree.index ? group(tree.index) : ['{', '2', '}']), ...group(body)];
    case 'enclose':
      return ['\\overline', ...group(body)];
    case 'text':
    case 'font':
      return [`"${type === 'font' ? tree.font : ''}${flatten(body).join('')}`];
    case 'array':
      return ['\\matrix', '{', ...(body as Tree[][]).flatMap((row) => ['{', ...row.flatMap(group), '}']), '}'];
    default:
      throw new Unreadable();
  }
}

export function tokensOf(latex: string): string[] {
  const commands = latex.match(/\\(?:(?:begin|end)\{\w*\}|[a-zA-Z@]+|.)/gs) ?? [];
  if (!commands.every((command) => COMMAND.test(command) || TOKENS.has(command))) throw new Unreadable();
  try {
    return flatten(parse(latex.replace(/\\neq?(?![a-z])/g, '≠'), { throwOnError: true }) as Tree);
  } catch (cause) {
    throw new Unreadable(undefined, { cause });
  }
}
