import type { CheckContext } from 'recipe-rl';
import type { ConstantSchedulerOptions } from 'recipe-rl/schemas';

/** The factor on the learning rate at `step` (from 0), or undefined once the warm-up is over. */
export function warmupFactor(step: number, { warmup_steps: steps, warmup_start: start }: ConstantSchedulerOptions): number | undefined {
  if (step >= steps) return undefined;
  // By default the warm-up starts above 0, so the first step's episodes are not thrown away.
  return typeof start === 'number' ? start + ((1 - start) * step) / steps : (step + 1) / steps;
}

export function checkWarmup({ warmup_steps }: { readonly warmup_steps: number }, { key, noEffect }: CheckContext): void {
  if (warmup_steps === 0) noEffect([`${key}.warmup_start`], [`${key}.warmup_steps`], `${key}.warmup_steps is 0`);
}
