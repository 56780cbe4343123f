import type { Passage, Retriever } from './tasks.js';

/** A passage about the query beats one that mentions it. */
const TITLE_BOOST = 2;
/** A run of the scripts that put no spaces between words. */
export const UNSPACED = /([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]+)/u;

/** With no spaces to find words by, each character is a term, and each pair of neighbours. */
function termsOf(word: string): string[] {
  if (!UNSPACED.test(word)) return [word];
  return word.split(UNSPACED).flatMap((part, index) => {
    if (index % 2 === 0) return part || [];
    const characters = [...part];
    return [...characters, ...characters.slice(1).map((character, at) => characters[at] + character)];
  });
}

/** BM25 over passages held in memory. */
export async function embeddedIndex(passages: readonly Passage[], topK: number): Promise<Retriever> {
  const { default: MiniSearch } = await import('minisearch');
  const wordsOf = MiniSearch.getDefault('tokenize') as (text: string) => string[];
  const index = new MiniSearch<Passage & { id: number }>({
    fields: ['title', 'text'],
    tokenize: (text) => wordsOf(text.normalize()).flatMap(termsOf),
    searchOptions: { boost: { title: TITLE_BOOST } },
  });
  index.addAll(passages.map((passage, id) => ({ ...passage, id })));
  const best = (query: string): Passage[] => index.search(query).slice(0, topK).map(({ id }) => passages[id as number]!);
  return { search: async (queries) => queries.map(best) };
}
