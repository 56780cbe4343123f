import type { ScoredEpisode } from 'recipe-rl';

/** The episode with a new reward. The change is recorded as the term `name`. */
export function adjusted(episode: ScoredEpisode, name: string, value: number): ScoredEpisode {
  const { score } = episode;
  const formula = score.formula && { formula: `(${score.formula}) + ${name}` };
  return { ...episode, score: { ...score, value, terms: { ...score.terms, [name]: value - score.value }, ...formula } };
}
