import get from 'lodash/get.js';
import { InputError } from '../errors.js';
import type { Row } from '../jsonl.js';
import type { Json } from '../train/types.js';

export function refuseRow({ place }: Pick<Row, 'place'>, finding: string, remedy: string): never {
  throw new InputError(`${place}  ${finding}\n  ${remedy}`);
}

/** A field, or one within it by a dotted path; a table's column in any letter case. Null counts as absent, as in Parquet. */
export function valueAt({ value, isText }: Pick<Row, 'value' | 'isText'>, name: string): Json | undefined {
  const alike = isText ? Object.keys(value).filter((each) => each.toLowerCase() === name.toLowerCase()) : [];
  const found = get(value, alike.length === 1 ? alike : name) as Json | undefined;
  return typeof found === 'function' ? undefined : (found ?? undefined);
}

/** The first of `names` that the row has. */
export function fieldOf(row: Row, ...names: string[]): [name: string, value: Json] {
  const name = names.find((each) => valueAt(row, each) !== undefined);
  if (name !== undefined) return [name, valueAt(row, name)!];
  const present = Object.keys(row.value).filter((each) => row.value[each] !== null).map((each) => JSON.stringify(each));
  return refuseRow(row, `has no ${names.join(' or ')}`, `it has ${present.join(', ') || 'nothing'}`);
}

/** A whole number is its digits. Any other has lost its spelling: 1.50 and 1.5 are different answers. */
export function textOfValue(value: Json, row: Row, name: string): string {
  const text = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof text !== 'string') {
    return refuseRow(row, `has ${JSON.stringify(value).slice(0, 60)} in ${name}, where text is needed`, 'write it as a string');
  }
  return text.trim() || refuseRow(row, `has an empty ${name}`, 'fill it in, or remove the row');
}

export function textField(row: Row, ...names: string[]): string {
  const [name, value] = fieldOf(row, ...names);
  return textOfValue(value, row, name);
}

/** A cell of a table holds a list of texts or of objects as JSON. pandas writes one in Python's syntax, which must not pass for text. */
export function listIn(cell: Json, row: Row, name: string): Json {
  if (!row.isText || typeof cell !== 'string' || !/^\s*\[\s*((\{\s*)?["'].*)?\]\s*$/s.test(cell)) return cell;
  try {
    return JSON.parse(cell);
  } catch {
    const remedy = 'write it like ["one", "other"], as json.dumps does';
    return refuseRow(row, `has a list in ${name} that is not JSON: ${cell.slice(0, 60)}`, remedy);
  }
}

/** One value or a list of them, without its blanks. An empty list is one blank. */
export function listField(row: Row, ...names: string[]): [name: string, items: Json[]] {
  const [name, value] = fieldOf(row, ...names);
  const items = [listIn(value, row, name)].flat() as Json[];
  const filled = items.filter((item) => typeof item !== 'string' || item.trim() !== '');
  return [name, filled.length > 0 ? filled : ['']];
}

export function textsField(row: Row, ...names: string[]): string[] {
  const [name, items] = listField(row, ...names);
  return items.map((item) => textOfValue(item, row, name));
}
