// Reads a corpus as passages, one at a time, since it may be larger than memory.
import { readdir, stat } from 'node:fs/promises';
import { basename, extname, join } from 'node:path';
import chunk from 'lodash/chunk.js';
import { InputError, type Random } from 'recipe-rl';
import { holdsRows, readRows, readUserText, textField, type BadRows, type Row } from 'recipe-rl/env';
import { taskFaultsError } from 'recipe-rl/experimental';
import { UNSPACED } from 'recipe-rl/plugins/env/shared/search/bm25.js';
import type { Passage } from 'recipe-rl/plugins/env/shared/search/tasks.js';
import { wordsOf } from 'recipe-rl/plugins/shared/data/answers.js';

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
  return row.value.contents == null ? { title: String(row.value.title ?? '').trim(), text } : passageOfContents(text);
}

async function* passagesOfRows(file: string, bad: BadRows): AsyncGenerator<Passage> {
  for await (const row of readRows(file, bad.note)) {
    const passage = await bad.attempt(() => passageOfRow(row));
    if (passage) yield passage;
  }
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
export async function* passagesOf(corpus: string, bad: BadRows): AsyncGenerator<Passage> {
  let count = 0;
  for (const file of await filesOf(corpus)) {
    for await (const passage of DOCUMENT.test(file) ? passagesOfDocument(file) : passagesOfRows(file, bad)) {
      count++;
      yield passage;
    }
  }
  if (count > 0) return;
  if (bad.lines.length > 0) throw taskFaultsError(bad.lines);
  throw new InputError(`the corpus ${corpus} has no passage\n  name a file of rows, or a folder of .txt or .md files`);
}

/** A uniform sample in random order, each with its place in the corpus. Only the sample is held (reservoir sampling). */
export async function samplePassages(corpus: string, size: number, random: Random, bad: BadRows): Promise<[number, Passage][]> {
  const sample: [number, Passage][] = [];
  let index = 0;
  for await (const passage of passagesOf(corpus, bad)) {
    const slot = index < size ? index : random.int(index + 1);
    if (slot < size) sample[slot] = [index, passage];
    index++;
  }
  return random.shuffled(sample);
}
