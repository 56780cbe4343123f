import { InputError, messageOf } from '../errors.js';
import { isJsonObject } from '../hub/folder.js';
import { jsonLinesOf, throwBadRow, type OnBadRow, type Row } from '../jsonl.js';
import { lineAt, readUserText } from './text.js';

/** The line on which each item of a valid JSON array starts. */
function itemLines(text: string): number[] {
  const lines: number[] = [];
  let [line, depth, inString, awaited] = [1, 0, false, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at]!;
    if (inString) {
      if (character === '\\') at++;
      else inString = character !== '"';
    } else if (character === '\n') {
      line++;
    } else if (character > ' ') {
      if (awaited) lines.push(line);
      inString = character === '"';
      depth += Number('[{'.includes(character)) - Number(']}'.includes(character));
      awaited = depth === 1 && '[,'.includes(character);
    }
  }
  return lines;
}

/** A list of objects. A file that opens with an object on one line is JSON Lines, which the `datasets` library writes as `.json`. */
export async function* jsonRows(file: string, onBadRow: OnBadRow = throwBadRow): AsyncGenerator<Row> {
  const text = await readUserText(file);
  if (/^\s*\{.*\}\s*$/.test(/\S.*/.exec(text)?.[0] ?? '')) return yield* jsonLinesOf(file, onBadRow);
  let items: unknown;
  try {
    items = JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const place = position === undefined ? file : `${file}:${lineAt(text, Number(position))}`;
    throw new InputError(`${place}  is not JSON: ${messageOf(error)}\n  write a list of objects, with no comment or trailing comma`);
  }
  if (!Array.isArray(items)) throw new InputError(`${file}:1  is not a list\n  write the rows as [{…}, {…}], with nothing around them`);
  const lines = itemLines(text);
  for (const [index, value] of items.entries()) {
    const line = lines[index]!;
    const place = lines[0] === lines.at(-1) ? `${file}:${line} (item ${index + 1})` : `${file}:${line}`;
    if (isJsonObject(value)) yield { place, line, value: value as Row['value'] };
    else onBadRow(new InputError(`${place}  is not a JSON object\n  write each row as {…}`));
  }
}
