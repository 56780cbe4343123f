// The "did you mean …?" of error messages.
/** Edits that turn one word into the other; swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replace = above[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      row.push(Math.min(above[j]! + 1, row[j - 1]! + 1, replace, swapped ? older[j - 2]! + 1 : Infinity));
    }
    [older, above] = [above, row];
  }
  return above[b.length]!;
}

/** The candidate that `word` is most likely a misspelling of, if any is near. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replace(/[-_\s]/g, '');
  const typed = fold(word);
  let best: string | undefined;
  let least = Math.min(3, Math.max(1, Math.floor(typed.length / 3))) + 1;
  for (const candidate of candidates) {
    const known = fold(candidate);
    const edits = Math.abs(known.length - typed.length) < least ? distance(typed, known) : least;
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const near = closest(word, candidates);
  return near && `did you mean ${near}?`;
}

const MOST_LISTED = 24;

/** "did you mean …?", or else the candidates under the heading `what`. */
export function suggestion(word: string, candidates: readonly string[], what: string): string | undefined {
  const containing = word.length >= 3 ? candidates.filter((candidate) => candidate.includes(word)) : [];
  const near = closest(word, candidates) ?? (containing.length === 1 ? containing[0] : undefined);
  if (near !== undefined) return `did you mean ${near}?`;
  if (candidates.length === 0) return undefined;
  return `${what}: ${candidates.slice(0, MOST_LISTED).join(', ')}${candidates.length > MOST_LISTED ? ', …' : ''}`;
}
