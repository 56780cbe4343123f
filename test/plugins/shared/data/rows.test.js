import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import iconv from 'iconv-lite';
import t from 'tap';
import { BadRows } from '#core/train/bad-tasks.js';
import { passagesOf } from '#plugins/env/search/corpus.js';
import { readQuestions } from '#plugins/env/search/questions.js';
import { matchesAny } from '#plugins/shared/data/answers.js';
import { listField, valueAt } from '#plugins/shared/data/fields.js';
import { imageSource } from '#plugins/shared/data/images.js';
import { readRows } from '#plugins/shared/data/rows.js';
import { goldenPath } from '../../../support/golden.js';

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const written = (t, name, contents) => join(t.testdir({ [name]: contents }), name);
const valuesOf = async (file, onBadRow) => (await all(readRows(file, onBadRow))).map(({ value }) => value);

t.test('a table gives the same rows however it was laid out', async (t) => {
  const rows = 'Who wrote "Faust"?,Goethe\n"27"" or 32"", then?",27" is\n';
  const files = {
    'plain.csv': `q,a\n${rows}`,
    'title.csv': `Sums,\n,\nq,a\n${rows}`,
    'joined.csv': `q,a\n${rows.replace('\n', '\nq,a\n')}`,
    'bare-title.csv': `Questions of May, June, July\n\nq;a\nWho wrote "Faust"?;Goethe\n27" or 32", then?;27" is\n`,
    'details.csv': `# Exported: 2024-05-13, 10:00\n# By: me\nq,a\n${rows}`,
    'fenced.csv': `\`\`\`csv\nq,a\n${rows}\`\`\`\n`,
    'named.csv': `sep=,\nSums\nq,a\n${rows}`,
    'spaced.csv': 'q, a\nWho wrote "Faust"?,Goethe\n"27"" or 32"", then?", "27"" is"\n',
    'quotes.tsv': 'q\ta\nWho wrote "Faust"?\tGoethe\n27" or 32", then?\t27" is\n',
  };
  const dir = t.testdir(files);
  const expected = [{ q: 'Who wrote "Faust"?', a: 'Goethe' }, { q: '27" or 32", then?', a: '27" is' }];
  for (const name of Object.keys(files)) t.strictSame(await valuesOf(join(dir, name)), expected, name);
});

t.test('a header of one column is no title', async (t) => {
  const file = written(t, 'a.csv', 'text\nIt rains all day here; it is cold.\nWhy; why not?\n');
  t.strictSame(await valuesOf(file), [{ text: 'It rains all day here; it is cold.' }, { text: 'Why; why not?' }]);
});

t.test("a table within a cell is not taken for the file's", async (t) => {
  const text = `Read this:\nname,age\n${'Ann,3\n'.repeat(80)}`;
  t.strictSame(await valuesOf(written(t, 'a.csv', `text\n"${text}"\n`)), [{ text }]);
  t.strictSame(await valuesOf(written(t, 'a.csv', `text,n\n"${text}",1\n`)), [{ text, n: '1' }]);
});

t.test('text is read in the encoding that it was saved in', async (t) => {
  t.capture(process, 'emitWarning');
  const [french, japanese] = ['Un café après le déjeuner coûte 2 €, n’est-ce pas', '日本の首都はどこですか。東京です。'];
  const cases = [
    [french, 'windows-1252'],
    [japanese, 'shift_jis'],
    ['Какой город является столицей России', 'windows-1251'],
    [japanese, 'utf-16le', { addBOM: true }],
    [french, 'utf-16be', { addBOM: true }],
    // One accent in much ASCII, and ASCII that other encodings give a meaning.
    [`${'It is plain. '.repeat(200)}é`, 'utf-8'],
    ['~{bc~} +AGE- x', 'utf-8'],
  ];
  for (const [q, encoding, options] of cases) {
    for (const [name, text] of [['a.tsv', `q\r\n${q}\r\n`], ['a.jsonl', `${JSON.stringify({ q })}\r\n`]]) {
      t.strictSame(await valuesOf(written(t, name, iconv.encode(text, encoding, options))), [{ q }], `${name} in ${encoding}`);
    }
  }
  const long = Array.from({ length: 300 }, (_, n) => ({ n, q: '😀'.repeat(333) }));
  const file = written(t, 'a.jsonl', iconv.encode(long.map((row) => JSON.stringify(row)).join('\n'), 'utf-16be', { addBOM: true }));
  t.equal(JSON.stringify(await valuesOf(file)), JSON.stringify(long), 'past the bytes that tell it');
  await t.rejects(valuesOf(written(t, 'a.tsv', 'q\nabc\0\n')), /a.tsv:2 {2}has a NUL/);
});

t.test("Python's JSON: NaN is absent, a long integer keeps its digits, and text stays as it is", async (t) => {
  const text = 'NaN, "// 18446744073709551616 ,]\\';
  const row = `{"a": NaN, "b": [-Infinity, 18446744073709551616, 9007199254740991, 0.12345678901234568], "c": ${JSON.stringify(text)}}`;
  const expected = [{ a: null, b: [null, '18446744073709551616', 9007199254740991, 0.12345678901234568], c: text }];
  for (const [name, contents] of [['a.json', row], ['a.jsonl', `[${row}]`]]) {
    t.strictSame(await valuesOf(written(t, name, contents)), expected);
  }
});

t.test('every bad row is named, and spoils no other', async (t) => {
  const cases = [
    ['a.tsv', 'q\ta\né\t1\n"Open\tx\n2\t2\nSay "hi"\t3\nx\n"Open\tx\n4\t4\nTotal\t10\n',
      /^3 .*quote.*\n6 .*1 cells.*\n7 .*quote.*\n9 .*totals/],
    ['a.json', '[\n{"a": "1"},\n{"a": "x},\n"b": 1},\n{"a": "2"}, 7,\n{"a": "3"}, {"a": oops},\n{"a": "4"}]',
      /^3 .*JSON.*\n5 .*object.*\n6 .*JSON/],
    ['a.jsonl', '{"a": "1"}\n{"a": "x\n{"a": "2"}\n[]\n{"a": "3"}\n{"a": "4"}\n{"a"', /^2 .*JSON.*\n4 .*object.*\n7 .*JSON/],
  ];
  for (const [name, contents, faults] of cases) {
    const [file, bad] = [written(t, name, contents), new BadRows()];
    t.strictSame((await valuesOf(file, bad.note)).map(({ a }) => a), ['1', '2', '3', '4'], name);
    t.match(bad.lines.map((line) => line.slice(file.length + 1)).join('\n'), faults);
  }
});

t.test('a field answers to its plain name in every format, and the row keeps its own', async (t) => {
  const given = { Tools: 't', Instruction: 'i', 'Data Source': 'd', GoldenAnswers: 'g', Twice: '1', TWICE: '2', Own: '1', own: '2' };
  const dir = t.testdir({ 'a.jsonl': JSON.stringify(given), 'a.csv': `${Object.keys(given)}\n${Object.values(given)}\n` });
  for (const name of ['a.jsonl', 'a.csv']) {
    const [row] = await all(readRows(join(dir, name)));
    const { tools, instruction, data_source, golden_answers, twice, own } = row.value;
    t.strictSame([tools, instruction, data_source, golden_answers, twice, own], ['t', 'i', 'd', 'g', undefined, '2']);
    t.strictSame([valueAt(row, 'TOOLS'), valueAt(row, 'Own'), JSON.stringify(row.value)], ['t', '1', JSON.stringify(given)]);
  }
});

t.test('a corpus and questions with capitalised headers, and bad rows', async (t) => {
  const dir = t.testdir({
    corpus: { 'a.csv': 'Title,Text\nLisbon,The capital.\nPorto,\n', 'b.jsonl': '{"Contents": "Faro\\nSouth."}\n{}' },
    'q.csv': 'Question,Answer,Data_Source\nWhere?,Lisbon,NQ\nWho?,,nq\nWhen?,1755,nq\n',
  });
  const bad = new BadRows();
  const passages = await all(passagesOf(join(dir, 'corpus'), bad));
  t.strictSame(passages, [{ title: 'Lisbon', text: 'The capital.' }, { title: 'Faro', text: 'South.' }]);
  t.strictSame((await readQuestions([join(dir, 'q.csv')], bad)).map(({ id }) => id), ['NQ/1', 'NQ/2']);
  t.match(bad.lines, [/a\.csv:3 /, /b\.jsonl:2 /, /q\.csv:3 /]);
});

t.test("Parquet's padding is no part of a struct, and a struct is an answer", async (t) => {
  const rows = await all(readRows(goldenPath('tables', 'padded.parquet')));
  t.strictSame(
    rows.map(({ value: { note, call, tags } }) => [note, call, tags]),
    [[null, { room: 'hall' }, { a: null }], ['x', { degrees: [19, null] }, {}]],
  );
  const [wrapped, struct] = rows.map((row) => listField(row, 'truth')[1]);
  t.strictSame([wrapped, struct.map((each) => JSON.parse(each))], [['Oslo', 'Christiania'], [{ total: 24, numbers: [4, 6] }]]);
  const replies = ['{ "total": 24, "numbers": [4, 6] }', '{"numbers": [4, 6], "total": 24}', '{"total": 24, "numbers": [6, 4]}', '24'];
  t.strictSame(replies.map((reply) => matchesAny(reply, struct, 'exact')), [true, true, false, false]);
});

t.test('a cell that a spreadsheet spelled is right as the number too', async (t) => {
  const answers = async (cells) => {
    const rows = await all(readRows(written(t, 'a.csv', `q;a\n${cells.map((cell) => `x;${cell}\n`).join('')}`)));
    return rows.map((row) => listField(row, 'a')[1].join(' or '));
  };
  t.strictSame(await answers(['8.0', '1.007E+03', '3.10', '1.007', '1,007']), ['8.0 or 8', '1.007E+03 or 1007', '3.10', '1.007', '1,007']);
  t.strictSame(await answers(['1,5', '1.007', '1 007,25', '007']), ['1,5 or 1.5', '1.007 or 1007', '1 007,25 or 1007.25', '007']);
  t.ok(matchesAny('1007', ['１００７'], 'number'));
  t.ok(matchesAny('the café', ['Cafe\u0301'], 'words'));
});

t.test('an image may be a file URL, escaped or not', async (t) => {
  const dir = t.testdir({ 'my 1%.png': '' });
  const [path, origin] = [join(dir, 'my 1%.png'), { place: 'a.jsonl:1', file: join(dir, 'a.jsonl') }];
  for (const source of [pathToFileURL(path).href, `file://${path}`, 'file://my 1%.png', { url: `file://${path}` }]) {
    t.equal(imageSource(source, origin, 'image'), path);
  }
  t.throws(() => imageSource('file://host/a.png', origin, 'image'), /a.jsonl:1 {2}image names .*, which is not a file/);
});
