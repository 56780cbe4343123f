import { readdir, stat } from 'node:fs/promises';
import { basename, extname, join } from 'node:path';
import chunk from 'lodash/chunk.js';
import { wordsOf } from '../data/answers.js';
import { textField } from '../data/fields.js';
import { holdsRows, readRows, type Row } from '../data/rows.js';
import { readUserText } from '../data/text.js';
import { InputError } from '../errors.js';
import type { Random } from '../random.js';
import { UNSPACED } from './embedded.js';
import type { Passage } from './types.js';

const DOCUMENT = /\.(txt|md)$/i;
/** As in the paper's corpus. Scripts that put no spaces between words are cut by characters. */
const [PASSAGE_WORDS, LONGEST_WORD] = [100, 12];

/** Search-R1's form of a passage: the title is the first line. */
export function passageOfContents(contents: string): Passage {
  const [title, ...lines] = contents.split('\n');
  return { title: title!, text: lines.join('\n') };
}

function passageOfRow(row: Row): Passage {
  const text = textField(row, 'contents', 'text');
  return row.value.contents == null ? { title: String(row.value.title ?? ''), text } : passageOfContents(text);
}

async function* passagesOfDocument(file: string): AsyncGenerator<Passage> {
  const pieces = (word: string): string[] => (UNSPACED.test(word) ? chunk([...word], LONGEST_WORD).map((piece) => piece.join('')) : [word]);
  const words = wordsOf(await readUserText(file)).flatMap((word) => pieces(` ${word}`));
  for (const part of chunk(words, PASSAGE_WORDS)) yield { title: basename(file, extname(file)), text: part.join('').trimStart() };
}

async function filesOf(corpus: string): Promise<string[]> {
  if (!(await stat(corpus).catch(() => undefined))?.isDirectory()) return [corpus];
  const names = (await readdir(corpus, { recursive: true })).filter((name) => !/(^|[\\/])\./.test(name));
  return names.filter((name) => DOCUMENT.test(name) || holdsRows(name)).sort().map((name) => join(corpus, name));
}

/** The passages of a file of rows, or of a folder's documents and files of rows, one at a time. */
export async function* passagesOf(corpus: string): AsyncGenerator<Passage> {
  let count = 0;
  for (const file of await filesOf(corpus)) {
    for await (const item of DOCUMENT.test(file) ? passagesOfDocument(file) : readRows(file)) {
      count++;
      yield 'place' in item ? passageOfRow(item) : item;
    }
  }
  if (count === 0) throw new InputError(`the corpus ${corpus} has no passage\n  name a file of rows, or a folder of .txt or .md files`);
}

/** A uniform sample in random order, each with its place in the corpus. Only the sample is held (reservoir sampling). */
export async function samplePassages(corpus: string, size: number, random: Random): Promise<[index: number, passage: Passage][]> {
  const sample: [number, Passage][] = [];
  let index = 0;
  for await (const passage of passagesOf(corpus)) {
    const slot = index < size ? index : random.int(index + 1);
    if (slot < size) sample[slot] = [index, passage];
    index++;
  }
  return random.shuffled(sample);
}
