const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/g;
/** Python's `\b(a|an|the)\b`. JavaScript's `\b` knows only ASCII letters, and would find an article in "aérea". */
const ARTICLE = /(?<![\p{L}\p{N}])(?:a|an|the)(?![\p{L}\p{N}])/gu;
/** What Python's `str.split` splits at. */
// eslint-disable-next-line no-control-regex
const SPACE = /[\p{White_Space}\x1c-\x1f]+/u;

export function wordsOf(text: string): string[] {
  return text.split(SPACE).filter((word) => word !== '');
}

/** SQuAD's normal form: lower case, without ASCII punctuation or English articles, and with single spaces. */
export function normalizeAnswer(text: string): string {
  return wordsOf(text.toLowerCase().replace(ASCII_PUNCTUATION, '').replace(ARTICLE, ' ')).join(' ');
}

/** From the most lenient. An answer such as "A" or "+" has an empty normal form, which would equal that of every other such text. */
const FORMS: readonly ((text: string) => string)[] = [
  normalizeAnswer,
  (text) => wordsOf(text.toLowerCase().replace(ASCII_PUNCTUATION, '')).join(' '),
  (text) => wordsOf(text.toLowerCase()).join(' '),
];

/** SQuAD's exact match, in the first form that leaves something of the answer. A blank answer matches nothing. */
export function exactMatch(prediction: string, answers: readonly string[]): boolean {
  return answers.some((answer) => {
    const form = FORMS.find((each) => each(answer) !== '');
    return form !== undefined && form(prediction) === form(answer);
  });
}

/** What the last `<tag>…</tag>` of a text holds, trimmed. */
export function lastSpan(text: string, tag: string): string | undefined {
  const [open, close] = [`<${tag}>`, `</${tag}>`];
  let span: string | undefined;
  for (let start = text.indexOf(open); start >= 0; ) {
    const end = text.indexOf(close, start);
    if (end < 0) break;
    span = text.slice(start + open.length, end).trim();
    start = text.indexOf(open, end);
  }
  return span;
}
