// Finds the answer that a reply gives: its last \boxed{…}, or what follows "Answer:", "the answer is", "####" or <answer>.
// A reply may have any length, so every search here is either linear or within a bounded length.

/** In characters. A longer answer counts as none. */
export const LONGEST_ANSWER = 500;

const MARKER = /\banswers?\*{0,2}(?: (?:is|are)\b:?| ?:)|<answer>|^####(?= ?\S+ *$)/gim;
const MATH = /\$\$(.+?)\$\$|(?<!\\)\$((?:\\\$|[^$\n])+)\$(?!\d)|\\\((.+?)\\\)|\\\[(.+?)\\\]/gs;
/** What stands between the members of a list, such as `$\boxed{1}$ and $\boxed{2}$`, or between guesses, as "or maybe" does. */
const SEPARATOR = /^(?:[\s$,;{}]|\\[()[\], ]|\\q?quad|\\text|and|or|[a-z] ?=)*$|^[\s$]*\/[\s$]*$|^(?:\W|\\[a-z]+)*or\b/i;
const NUMBER = /-?\d+(?:[.,/]\d+)*%?/g;
/** Where a stated answer ends, and its reason begins. */
const REASON = /(?<=\S),? \(?(?:since|because)\b/;
/** With one of these before or after it, a number is only a bound, a guess or a part of the answer. */
const BEFORE = /\bnot\b|n't|(?:\b(?:than|at least|at most|but|except|root of|negative|minus|or(?: \w+)?) |\d ?[-+*/^] ?|(?<!\w)-)\$?$/i;
const AFTER = /^[\s,(]*or\b|^ ?[-+*/^] ?[$\d]|^ (?:hundred|thousand|[mb]illion|trillion|squared|cubed)\b/i;
/** A second guess after a box, which ends its sentence. */
const UNBOXED_GUESS = /^[\s$,(]*or (?:maybe |perhaps )?\$?(-?\d+(?:[.,/]\d+)*)\$?\)?\.?(?: *\n| *$|(?<=\.) )/;

interface Span {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** Spans that are listed together make one answer, so a reply that offers two is not read as one of them. */
function listsOf(source: string, spans: readonly Span[]): Span[][] {
  const lists: Span[][] = [];
  for (const span of spans) {
    const end = lists.at(-1)?.at(-1)!.end ?? -Infinity;
    if (span.start - end < 40 && SEPARATOR.test(source.slice(end, span.start))) lists.at(-1)!.push(span);
    else lists.push([span]);
  }
  return lists;
}

const listed = (spans: readonly Span[]): string => [...new Set(spans.map(({ text }) => text.trim()))].join(', ');

/** The outermost boxes. One that is never closed is empty. */
function boxesIn(reply: string): Span[] {
  const boxes: Span[] = [];
  let [start, inside, depth] = [0, 0, 0];
  for (const { 0: token, 1: bare, index } of reply.matchAll(/\\(?:boxed|fbox)(?: ?\{| ([^\s$]+))|\\.|[{}]/gs)) {
    const end = index + token.length;
    if (bare !== undefined) {
      if (depth === 0) boxes.push({ start: index, end, text: bare });
    } else if (token.length > 2) {
      if (depth++ === 0) [start, inside] = [index, end];
    } else if (depth > 0 && token === '{') depth++;
    else if (depth > 0 && token === '}' && --depth === 0) boxes.push({ start, end, text: reply.slice(inside, index) });
  }
  return depth > 0 ? [...boxes, { start, end: reply.length, text: '' }] : boxes;
}

/** The answer in what follows a marker. `isDirect` says that no words stand before it. */
function statement(following: string): { text: string; isDirect: boolean } {
  const rest = following.slice(0, 2 * LONGEST_ANSWER).split('</answer>')[0]!.replaceAll('**', '').trim();
  const sentence = rest.split(/\n(?!\s*or\b)|\. (?=[A-Z])/)[0]!.split(REASON)[0]!;
  const spansOf = (text: string, pattern: RegExp): Span[] =>
    [...text.matchAll(pattern)].map((match) => {
      return { start: match.index, end: match.index + match[0].length, text: match.slice(1).join('') || match[0] };
    });
  const lists = listsOf(rest, spansOf(rest, MATH)).filter(([first]) => first!.start < sentence.length);
  const numbers = spansOf(sentence, NUMBER);
  const isProse = /^[a-z]{2,} [a-z]{2,} /i.test(sentence) && numbers.length === 1;
  const opens = lists[0]?.[0]!.start === 0;
  const found = opens ? lists[0] : (lists.at(-1) ?? (isProse ? numbers : undefined));
  if (!found) return { text: sentence, isDirect: /^\$?-?\d[\d.,/]*$/.test(sentence) };
  const isQualified = BEFORE.test(rest.slice(0, found[0]!.start)) || AFTER.test(rest.slice(found.at(-1)!.end));
  return { text: isQualified ? sentence : listed(found), isDirect: opens };
}

/** A box wins, unless a bare answer is stated after it. */
function markedAnswer(reply: string): string | undefined {
  const boxes = listsOf(reply, boxesIn(reply)).at(-1);
  const marker = [...reply.matchAll(MARKER)].at(-1);
  const stated = marker && statement(reply.slice(marker.index + marker[0].length));
  if (!boxes) return stated?.text;
  const { end } = boxes.at(-1)!;
  if (stated?.isDirect && marker!.index >= end) return stated.text;
  const guess = UNBOXED_GUESS.exec(reply.slice(end, end + LONGEST_ANSWER))?.[1];
  return guess ? `${listed(boxes)}, ${guess}` : listed(boxes);
}

/** What follows the reasoning is the answer itself, if it marks none. */
export function finalAnswer(reply: string): string {
  const afterReasoning = reply.split('</think>').at(-1)!.split('<think>')[0]!;
  return markedAnswer(afterReasoning) ?? afterReasoning;
}
