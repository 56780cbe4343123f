// Where @huggingface/jinja differs from Python's Jinja, a template's syntax tree is pointed at the functions here. The library runs
// `strip` and `trim` as JavaScript's `trim`, which ignores the argument in Qwen3's `lstrip('\n')` and disagrees on what is white space.
// It also prints values as JavaScript does: `true` for `True`, and 0.00001 for 1e-05.
import { spell, type Value } from '../../config/python.js';
import { dumps, type DumpOptions } from './python-json.js';

/** The fields of the library's syntax tree that matter here. */
export interface SyntaxNode {
  type?: string;
  value?: unknown;
  callee?: SyntaxNode;
  args?: SyntaxNode[];
  object?: SyntaxNode;
  property?: SyntaxNode;
  operand?: SyntaxNode;
  filter?: SyntaxNode;
  operator?: SyntaxNode;
  left?: SyntaxNode;
  right?: SyntaxNode;
  assignee?: SyntaxNode;
  body?: SyntaxNode[];
  alternate?: SyntaxNode[];
}

/** How the library holds the items of a list or a mapping. */
interface RuntimeValue {
  readonly type: string;
  readonly value: unknown;
}

/** `str.isspace` */
function isSpace(character: string): boolean {
  return /\p{White_Space}/u.test(character) || (character >= '\x1c' && character <= '\x1f');
}

function strip(text: unknown, characters: unknown, left: boolean, right: boolean): string {
  const all = [...String(text ?? '')];
  const isKept = (character: string): boolean => !(typeof characters === 'string' ? characters.includes(character) : isSpace(character));
  const first = all.findIndex(isKept);
  return first < 0 ? '' : all.slice(left ? first : 0, right ? all.findLastIndex(isKept) + 1 : all.length).join('');
}

function pythonValue({ type, value }: RuntimeValue): Value {
  if (type === 'IntegerValue') return BigInt(value as number);
  if (Array.isArray(value)) return value.map(pythonValue);
  if (value instanceof Map) return new Map([...(value as Map<string, RuntimeValue>)].map(([key, item]) => [key, pythonValue(item)]));
  return (value ?? null) as Value;
}

/** To be passed to the template as variables. A value that must keep its type comes in a list of one. */
export const pythonFunctions = {
  python_strip: (text: unknown, characters?: unknown): string => strip(text, characters, true, true),
  python_lstrip: (text: unknown, characters?: unknown): string => strip(text, characters, true, false),
  python_rstrip: (text: unknown, characters?: unknown): string => strip(text, characters, false, true),
  python_string: ([item]: [RuntimeValue]): string => (item.type === 'UndefinedValue' ? '' : spell(pythonValue(item))),
  python_tojson([item]: [RuntimeValue], keywords: unknown): string {
    const options = keywords instanceof Map ? pythonValue({ type: 'ObjectValue', value: keywords }) : [];
    return dumps(pythonValue(item), Object.fromEntries(options as Map<string, Value>) as DumpOptions);
  },
};

const named = (name: string): SyntaxNode => ({ type: 'Identifier', value: name });
const listOfOne = (item: SyntaxNode): SyntaxNode => ({ type: 'ArrayLiteral', value: [item] });
const callOf = (name: string, args: SyntaxNode[]): SyntaxNode => ({ type: 'CallExpression', callee: named(`python_${name}`), args });

/** The expressions that may give something else than text. */
const ANY_VALUE = ['Identifier', 'MemberExpression', 'Ternary', 'SelectExpression'];
const printed = (node: SyntaxNode): SyntaxNode => (ANY_VALUE.includes(node.type!) ? callOf('string', [listOfOne(node)]) : node);

/** Rewrites a parsed template in place: `x.lstrip(c)` becomes `python_lstrip(x, c)`, and `x | tojson` `python_tojson([x])`. */
export function usePythonFunctions(tree: unknown): void {
  if (typeof tree !== 'object' || tree === null) return;
  (tree instanceof Map ? [...tree.values()] : Object.values(tree)).forEach(usePythonFunctions);
  const node = tree as SyntaxNode;
  const method = node.type === 'CallExpression' ? String(node.callee?.property?.value) : '';
  const filter = node.type === 'FilterExpression' ? (node.filter!.callee ?? node.filter!).value : '';
  const args = node.filter?.args ?? [];
  if (/^[lr]?strip$/.test(method)) Object.assign(node, callOf(method, [node.callee!.object!, ...node.args!]));
  if (filter === 'trim') Object.assign(node, callOf('strip', [node.operand!, ...args]));
  if (filter === 'string' || filter === 'tojson') Object.assign(node, callOf(filter, [listOfOne(node.operand!), ...args]));
  if (node.operator?.value === '~') Object.assign(node, { left: printed(node.left!), right: printed(node.right!) });
  for (const block of [node.body, node.alternate]) block?.forEach((each, index) => (block[index] = printed(each)));
}

function literalOf(value: Value): SyntaxNode {
  if (typeof value === 'string') return { type: 'StringLiteral', value };
  if (typeof value === 'number') return { type: 'FloatLiteral', value };
  if (typeof value === 'bigint') return { type: 'IntegerLiteral', value: Number.isSafeInteger(Number(value)) ? Number(value) : value };
  if (Array.isArray(value)) return { type: 'ArrayLiteral', value: value.map(literalOf) };
  if (!(value instanceof Map)) return named(spell(value));
  return { type: 'ObjectLiteral', value: new Map([...value].map(([key, item]) => [literalOf(key), literalOf(item)])) };
}

/** `{% set name = value %}`. As a variable, the value would lose its long integers, the point of 1.0 and the order of its keys. */
export function assignment(name: string, value: Value): SyntaxNode {
  return { type: 'Set', assignee: named(name), value: literalOf(value), body: [] };
}
