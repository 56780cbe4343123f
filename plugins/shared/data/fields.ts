// A row of a user's data file, whatever its format, and the reading of its fields. Each error names the row and says how to mend it.
import get from 'lodash/get.js';
import { InputError, type Json } from 'recipe-rl';
import { isJsonObject, keyLike, plainName, tryParseJson } from 'recipe-rl/experimental';

export interface Row {
  /** `file:line`, for an error about the row. */
  readonly place: string;
  /** From 1. */
  readonly line: number;
  readonly value: Readonly<Record<string, Json>>;
  /** Its JSON text, which spells each number as it was written. */
  readonly source?: string;
  /** It is a table's row, whose cells can hold a list only as text. */
  readonly isText?: boolean;
  /** Its table writes 1.5 as 1,5. */
  readonly hasDecimalCommas?: boolean;
}

/** Gets each row that cannot be read. If it returns, reading goes on with the next. */
export type OnBadRow = (error: InputError) => void;

export const throwBadRow: OnBadRow = (error) => {
  throw error;
};

export function refuseRow({ place }: Pick<Row, 'place'>, finding: string, remedy: string): never {
  throw new InputError(`${place}  ${finding}\n  ${remedy}`);
}

/** Each field also answers to its plain name. That is not enumerable, so a row that is stored or handed on has only its own names. */
export function withPlainNames(row: Row): Row {
  for (const key of Object.keys(row.value).filter((each) => /[^a-z\d_]/.test(each))) {
    const name = plainName(key);
    if (keyLike(row.value, name) === key && !(name in row.value)) Object.defineProperty(row.value, name, { value: row.value[key] });
  }
  return row;
}

/** A field in any letter case, or one within it by a dotted path. Null counts as absent, as in Parquet. */
export function valueAt({ value }: Pick<Row, 'value'>, name: string): Json | undefined {
  const own = get(value, name) as Json | undefined;
  const key = own === undefined ? keyLike(value, name) : undefined;
  const found = key === undefined ? own : value[key];
  return typeof found === 'function' ? undefined : (found ?? undefined);
}

/** The first of `names` that the row has. */
export function fieldOf(row: Row, ...names: string[]): [name: string, value: Json] {
  const name = names.find((each) => valueAt(row, each) !== undefined);
  if (name !== undefined) return [name, valueAt(row, name)!];
  const present = Object.keys(row.value).filter((each) => row.value[each] !== null).map((each) => JSON.stringify(each));
  const remedy = row.isText ? "; if those are not the columns' names, start the file with its header" : '';
  return refuseRow(row, `has no ${names.join(' or ')}`, `it has ${present.join(', ') || 'nothing'}${remedy}`);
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
  const remedy = 'write it like ["one", "other"], as json.dumps does';
  return (tryParseJson(cell) as Json) ?? refuseRow(row, `has a list in ${name} that is not JSON: ${cell.slice(0, 60)}`, remedy);
}

/** How pandas writes 8 in a column that has a gap, and how a spreadsheet writes a long number. */
const MACHINE_NUMBER = /^-?(?:\d{1,15}\.0|\d(?:\.\d{1,14})?E[+-]\d\d)$/i;
/** As most of Europe writes it: 1.234,5 or 1 234,5. */
const COMMA_NUMBER = /^-?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,\d+)?$/;

/** A table cannot tell the texts `8.0` and `1,5` from the numbers 8 and 1.5, so such a cell stands for both. */
function readingsOf(cell: string, hasDecimalCommas: boolean = false): string[] {
  const text = cell.trim();
  if (hasDecimalCommas && /\d\D/.test(text) && COMMA_NUMBER.test(text)) return [cell, text.replace(/[.\s]/g, '').replace(',', '.')];
  if (!MACHINE_NUMBER.test(text)) return [cell];
  return [cell, Number(text).toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: 15 })];
}

/**
 * The answers that a field's value stands for. verl's `ground_truth` may be a struct: Search-R1's `{target: […]}` only wraps its
 * answers, and any other is one answer, as JSON.
 */
function answersIn(value: Json, { isText, hasDecimalCommas }: Row): Json[] {
  if (isText && typeof value === 'string') return readingsOf(value, hasDecimalCommas);
  return ([value].flat() as Json[]).flatMap((item): Json[] => {
    // A chat's message is no answer: it stays a struct, which the caller refuses.
    if (!isJsonObject(item) || ('role' in item && 'content' in item)) return [item];
    const keys = Object.keys(item);
    if (keys.length === 0) return [];
    return keys.join() === 'target' ? ([item.target].flat() as Json[]) : [JSON.stringify(item)];
  });
}

/** Right answers: one value or a list of them, without its blanks. An empty list is one blank. */
export function listField(row: Row, ...names: string[]): [name: string, items: Json[]] {
  const [name, value] = fieldOf(row, ...names);
  const items = answersIn(listIn(value, row, name), row);
  const filled = items.filter((item) => typeof item !== 'string' || item.trim() !== '');
  return [name, filled.length > 0 ? filled : ['']];
}

export function textsField(row: Row, ...names: string[]): string[] {
  const [name, items] = listField(row, ...names);
  return items.map((item) => textOfValue(item, row, name));
}

/** One line without the spaces around it. Text that is indented or has several lines may be code, and stays as it is. */
export function unpadded(text: string): string {
  return /^\n*(\t| {2})/.test(text) || text.trim().includes('\n') ? text : text.trim();
}

/** JSON and Parquet hold a text exactly. A table's cell is often padded, as in `question, answer`. */
export function asWritten(text: string, { isText }: Pick<Row, 'isText'>): string {
  return isText ? unpadded(text) : text;
}
