// Comparing a reply with a task's right answers: exactly, as numbers, or in SQuAD's normal form.
import { isDeepStrictEqual } from 'node:util';
import type { Episode, Verdict } from 'recipe-rl';
import { tryParseJson } from 'recipe-rl/experimental';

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
    return form !== undefined && form(prediction.normalize()) === form(answer.normalize());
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

/** An answer that its file gives as a fraction stays a number, since its spelling is lost. */
export type Answer = string | number;
export type Comparison = 'exact' | 'words' | 'number';

const DECIMAL = /^([+-]?)(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d*))?$/;
const FULL_WIDTH = /[＋-９]/g;

/** One spelling for each number, made from its digits so that a long one loses none. */
function canonicalNumber(answer: Answer): string | undefined {
  const text = typeof answer === 'number' ? answer.toLocaleString('en-US', { maximumSignificantDigits: 21 }) : answer.trim();
  const ascii = text.replace('−', '-').replace(FULL_WIDTH, (each) => each.normalize('NFKC'));
  const [, sign, whole = '', fraction = ''] = DECIMAL.exec(ascii) ?? [];
  if (whole + fraction === '') return undefined;
  const digits = `${whole.replaceAll(',', '').replace(/^0+/, '')}.${fraction.replace(/0+$/, '')}`;
  return sign === '-' && digits !== '.' ? `-${digits}` : digits;
}

/** A struct's spaces and the order of its keys are lost, so an answer that is compact JSON is compared by value. */
function isSameStruct(given: string, answer: string): boolean {
  const struct = answer.startsWith('{"') ? tryParseJson(answer) : undefined;
  return JSON.stringify(struct) === answer && isDeepStrictEqual(tryParseJson(given), struct);
}

function equals(given: string, answer: Answer, comparison: Comparison): boolean {
  const number = typeof answer === 'number' || comparison === 'number' ? canonicalNumber(answer) : undefined;
  if (number !== undefined) return canonicalNumber(given) === number;
  if (isSameStruct(given, String(answer))) return true;
  if (comparison === 'words') return exactMatch(given, [String(answer)]);
  const fold = (text: string): string => text.trim().normalize().replace(/\r\n?/g, '\n');
  return fold(given) !== '' && fold(given) === fold(String(answer));
}

/** A reasoning model's answer follows its `<think>` block, which its template writes even when it is empty. */
export function matchesAny(given: string, answers: readonly Answer[], comparison: Comparison): boolean {
  const texts = new Set([given, given.split('</think>').at(-1)!]);
  return answers.some((answer) => [...texts].some((text) => equals(text, answer, comparison)));
}

/** What the first group of the last match holds, or the whole match if no group took part. A blank group is no match. */
export function extract(text: string, pattern: RegExp): string | undefined {
  const matches = [...text.matchAll(pattern)];
  // A pattern such as (\d*) also matches the nothing at the end of every text.
  const match = matches.findLast(([whole]) => whole !== '') ?? matches[0];
  const group = match?.slice(1).find((each) => each !== undefined);
  return group === undefined ? match?.[0].trim() : group.trim() || undefined;
}

/** `.` also matches a line break. */
export function patternOf(source: string): RegExp {
  return new RegExp(source, 'gs');
}

/** The answer that the env recorded, or else the last reply. Undefined if that was cut, or the episode did not reach its end. */
export function finalReply({ ending, turns, verdict }: Episode): string | undefined {
  return ending === 'done' ? (verdict?.answer ?? turns.at(-1)?.reply.text) : undefined;
}

/** An env whose tasks have right answers gives them as `facts.answers`. */
export function answersOf({ facts }: Verdict): readonly Answer[] {
  return Array.isArray(facts?.answers) ? (facts.answers as Answer[]) : [];
}
