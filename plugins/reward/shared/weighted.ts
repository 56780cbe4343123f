// A reward that is the weighted sum of named terms.
import sumBy from 'lodash/sumBy.js';
import type { Score } from 'recipe-rl';

export interface WeightedTerm {
  readonly name: string;
  readonly weight: number;
  readonly value: number;
}

/** Each term is kept without its weight, so its curve stays comparable when the weights change. */
export function weightedSum(terms: readonly WeightedTerm[]): Pick<Score, 'value' | 'terms' | 'formula'> {
  const factorOf = (size: number): string => (size === 1 ? '' : `${size} × `);
  const shown = terms.map(({ name, weight }) => `${weight < 0 ? '−' : '+'} ${factorOf(Math.abs(weight))}${name}`);
  return {
    value: sumBy(terms, ({ weight, value }) => weight * value),
    terms: Object.fromEntries(terms.map(({ name, value }) => [name, value])),
    formula: shown.join(' ').replace(/^\+ /, ''),
  };
}
