// @huggingface/jinja runs `strip`, `lstrip`, `rstrip` and `trim` as JavaScript's `trim`. That ignores the argument in Qwen3's
// `lstrip('\n')`, and disagrees with Python on what is white space. So those calls are pointed at the functions here.

/** The fields of the library's syntax tree that matter here. */
interface SyntaxNode {
  type?: string;
  value?: unknown;
  callee?: SyntaxNode;
  args?: SyntaxNode[];
  object?: SyntaxNode;
  property?: SyntaxNode;
  operand?: SyntaxNode;
  filter?: SyntaxNode;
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

/** To be passed to the template as variables. */
export const pythonStrip = {
  python_strip: (text: unknown, characters?: unknown): string => strip(text, characters, true, true),
  python_lstrip: (text: unknown, characters?: unknown): string => strip(text, characters, true, false),
  python_rstrip: (text: unknown, characters?: unknown): string => strip(text, characters, false, true),
};

/** Rewrites a parsed template in place: `x.lstrip(c)` becomes `python_lstrip(x, c)`, and `x | trim` `python_strip(x)`. */
export function usePythonStrip(tree: unknown): void {
  if (typeof tree !== 'object' || tree === null) return;
  (tree instanceof Map ? [...tree.values()] : Object.values(tree)).forEach(usePythonStrip);
  const node = tree as SyntaxNode;
  const call = (name: string, args: SyntaxNode[]): void => {
    Object.assign(node, { type: 'CallExpression', callee: { type: 'Identifier', value: name }, args });
  };
  const method = `python_${String(node.callee?.property?.value)}`;
  if (node.type === 'CallExpression' && method in pythonStrip) call(method, [node.callee!.object!, ...node.args!]);
  if (node.type === 'FilterExpression' && node.filter?.value === 'trim') call('python_strip', [node.operand!]);
}
