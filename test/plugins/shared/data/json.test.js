import { join } from 'node:path';
import { Readable } from 'node:stream';
import t from 'tap';
import { jsonLinesOf } from '#plugins/shared/data/json.js';

const readJsonLines = (file) => Readable.from(jsonLinesOf(file)).toArray();
const read = (t, contents) => readJsonLines(join(t.testdir({ 'rows.jsonl': contents }), 'rows.jsonl'));

await t.test('marks, CRLF, blank lines and a line longer than a chunk', async (t) => {
  const long = '語\u2028'.repeat(50_000);
  const rows = await read(t, `\ufeff{"a":1}\r\n\r\n  \n\ufeff{"a":"${long}"}\n{"a":3}`);
  t.strictSame(
    rows.map(({ line, value }) => [line, value.a]),
    [
      [1, 1],
      [4, long],
      [5, 3],
    ],
  );
  t.match(rows[2].place, /rows\.jsonl:5$/);
});

await t.test('the layout is told from the contents, and a row keeps its line', async (t) => {
  for (const [contents, lines] of [
    ['{"a":1}\r{"a":"]"}', [1, 2]],
    ['[{"a":1},{"a":"]"}]', [1, 1]],
    ['// two rows\n[\n {"a": 1}, /* and\n */\n {"a": "]",\n },\n]', [3, 5]],
    ['{\n "a": 1\n}\n{\n "a": "]"\n}\n', [1, 4]],
    ['```json\n{"a":1},\n{"a":"]"}\n```\n', [2, 3]],
    [Buffer.from('\ufeff{"a":1}\r\n{"a":"]"}\r\n', 'utf16le'), [1, 2]],
  ]) {
    const rows = await read(t, contents);
    t.strictSame([rows.map(({ value }) => value), rows.map(({ line }) => line)], [[{ a: 1 }, { a: ']' }], lines], String(contents));
  }
});

for (const [name, contents, message] of [
  ['a cut line', '{}\n\n{"a":', /rows\.jsonl:3 {2}is not JSON/],
  ['two objects on a line', '{} {}', /:1 {2}is not JSON/],
  ['a list', '{}\n[{}]', /:2 {2}is not a JSON object/],
  ['a list that is cut', '[\n{},\n{"a": [1,\n2', /:3 {2}is not JSON: the row that starts here is never closed/],
  ['UTF-16 without its mark', Buffer.from('{}\n', 'utf16le'), /:1 {2}is not UTF-8/],
  ['Latin-1 far into UTF-8', Buffer.from(`{"a":"${'x'.repeat(200_000)}"}\n{"a":"é"}`, 'latin1'), /:2 {2}is not UTF-8/],
]) {
  await t.test(name, (t) => t.rejects(read(t, contents), { exitCode: 2, message }));
}

await t.rejects(readJsonLines('absent.jsonl'), { exitCode: 2, message: /cannot read absent\.jsonl/ });
