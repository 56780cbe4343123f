// A tree as JSON or YAML, with ints and floats kept apart and keys in order.
import { isContainer, isList, isMap, type Node, type Scalar } from './node.js';
import { floatText } from './python.js';
import { plainScalar } from './yaml-scalar.js';

/** The points of a sweep share most of their subtrees, and so their text. */
const printed = new WeakMap<object, string>();

function scalarJson(value: Scalar): string {
  if (typeof value === 'number') return Number.isFinite(value) ? floatText(value) : `"${floatText(value)}"`;
  return typeof value === 'string' ? JSON.stringify(value) : String(value);
}

/** One line of JSON. Infinities and NaN become the strings "inf", "-inf" and "nan". */
export function formatJson(node: Node): string {
  if (!isContainer(node)) return scalarJson(node.value as Scalar);
  let text = printed.get(node.value);
  if (text === undefined) {
    if (isMap(node)) {
      let members = '';
      for (const [key, child] of node.value) {
        members += `${members && ','}${JSON.stringify(typeof key === 'number' ? floatText(key) : String(key))}:${formatJson(child)}`;
      }
      text = `{${members}}`;
    } else {
      text = `[${node.value.map(formatJson).join(',')}]`;
    }
    printed.set(node.value, text);
  }
  return text;
}

const BARE = /^[\p{L}_/$][\p{L}\p{N}_/.,@+=()${} -]*(?<! )$/u;

/** Spelt so that YAML 1.1 and 1.2 read the same value. */
function scalarYaml(value: Scalar): string {
  if (typeof value === 'number')
    return floatText(value)
      .replace(/inf|nan/, '.$&')
      .replace(/^(-?\d)e/, '$1.0e');
  if (typeof value !== 'string') return String(value);
  if (BARE.test(value) && plainScalar(value) === value && !/^[yn]$/i.test(value)) return value;
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

function isBlock(node: Node): boolean {
  return isMap(node) ? node.value.size > 0 : isList(node) && node.value.length > 0;
}

function yamlLines(node: Node): string[] {
  if (!isContainer(node)) return [scalarYaml(node.value as Scalar)];
  if (!isBlock(node)) return [isMap(node) ? '{}' : '[]'];
  if (isList(node)) return node.value.flatMap((item) => yamlLines(item).map((line, i) => (i === 0 ? '- ' : '  ') + line));
  return [...node.value].flatMap(([key, child]) => {
    const lines = yamlLines(child);
    return isBlock(child) ? [`${scalarYaml(key)}:`, ...lines.map((line) => `  ${line}`)] : [`${scalarYaml(key)}: ${lines[0]}`];
  });
}

export function formatYaml(node: Node): string {
  return `${yamlLines(node).join('\n')}\n`;
}
