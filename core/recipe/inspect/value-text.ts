// How `explain` and `diff` print values and columns.
import { isList, isMap, MISSING, type Node } from '../../config/node.js';
import { formatYaml } from '../../config/print.js';

/** A value on one line, spelt as in a recipe. */
export function valueText(node: Node): string {
  if (isList(node)) return `[${node.value.map(valueText).join(', ')}]`;
  if (isMap(node)) return `{${[...node.value].map(([key, child]) => `${key}: ${valueText(child)}`).join(', ')}}`;
  if (node.value === MISSING || (typeof node.value === 'string' && node.value.startsWith('${'))) return node.value;
  return formatYaml(node).trimEnd();
}

/** True for a value made from a secret of the environment, which has been put back as its interpolation. */
export function isSecret(node: Node | undefined): boolean {
  return node?.interpolation !== undefined && node.value === node.interpolation.text && node.interpolation.reads.length > 0;
}

const WIDEST_PADDING = 64;

/** Aligned lines. A long cell is given in full, and does not widen its column. */
export function columns(rows: readonly (readonly string[])[], indent: string = '  '): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => {
      const fits = column === 0 || cell.length <= WIDEST_PADDING;
      widths[column] = Math.max(widths[column] ?? 0, fits ? cell.length : 0);
    });
  }
  return rows.map((row) => (indent + row.map((cell, column) => cell.padEnd(widths[column]!)).join('   ')).trimEnd());
}
