import { isDeepStrictEqual } from 'node:util';
import type { Episode, Verdict } from '../train/types.js';
import { exactMatch } from './answers.js';

/** An answer that its file gives as a fraction stays a number, since its spelling is lost. */
export type Answer = string | number;
export type Comparison = 'exact' | 'words' | 'number';

const DECIMAL = /^([+-]?)(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d*))?$/;
const FULL_WIDTH = /[＋-９]/g;

/** One spelling for each number, made from its digits so that a long one loses none. */
export function canonicalNumber(answer: Answer): string | undefined {
  const text = typeof answer === 'number' ? answer.toLocaleString('en-US', { maximumSignificantDigits: 21 }) : answer.trim();
  const ascii = text.replace('−', '-').replace(FULL_WIDTH, (each) => each.normalize('NFKC'));
  const [, sign, whole = '', fraction = ''] = DECIMAL.exec(ascii) ?? [];
  if (whole + fraction === '') return undefined;
  const digits = `${whole.replaceAll(',', '').replace(/^0+/, '')}.${fraction.replace(/0+$/, '')}`;
  return sign === '-' && digits !== '.' ? `-${digits}` : digits;
}

/** A struct's spaces and the order of its keys are lost, so an answer that is compact JSON is compared by value. */
function isSameStruct(given: string, answer: string): boolean {
  try {
    const struct: unknown = answer.startsWith('{"') && JSON.parse(answer);
    return struct !== false && JSON.stringify(struct) === answer && isDeepStrictEqual(JSON.parse(given), struct);
  } catch {
    return false;
  }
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

/** The last reply, unless it was cut or the episode did not reach its end. */
export function finalReply({ ending, turns }: Episode): string | undefined {
  return ending === 'done' ? turns.at(-1)?.reply.text : undefined;
}

/** An env whose tasks have right answers gives them as `facts.answers`. */
export function answersOf({ facts }: Verdict): readonly Answer[] {
  return Array.isArray(facts?.answers) ? (facts.answers as Answer[]) : [];
}
