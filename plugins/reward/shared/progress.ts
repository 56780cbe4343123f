// Where in its stage an episode was played, which its id tells.
import type { Episode } from 'recipe-rl';

export function isTraining({ id }: Episode): boolean {
  return /^[^/]+\/step-\d+\//.test(id);
}

/** How many of the stage's `steps` had been taken. */
export function stepsBefore({ id }: Episode, steps: number): number {
  const [, kind, number] = /^[^/]+\/(step|eval-step|eval-before)(?:-(\d+))?\//.exec(id) ?? [];
  return kind === undefined ? steps : Number(number ?? 0) - Number(kind === 'step');
}
