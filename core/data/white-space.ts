// The white space around a text in a user's row. It matters in code, whose first line is indented like the others.
import type { Row } from '../jsonl.js';

/** One line without the spaces around it. Text that is indented, or has several lines, stays as it is. */
export function unpadded(text: string): string {
  return /^\n*(\t| {2})/.test(text) || text.trim().includes('\n') ? text : text.trim();
}

/** JSON and Parquet hold a text exactly. A table's cell is often padded, as in `question, answer`. */
export function asWritten(text: string, { isText }: Pick<Row, 'isText'>): string {
  return isText ? unpadded(text) : text;
}
