import type { CheckContext } from 'recipe-rl';

/** The `check` of an env with no expert. The trainer would find that out only at the first step, once the weights are loaded. */
export function checkNoDemonstrations(_options: unknown, { config: { env, objective, grpo }, key, error }: CheckContext): void {
  if (objective.plugin !== 'sft' || grpo.max_num_steps === 0) return;
  error(
    [key, 'objective'],
    `objective sft learns from demonstrations, but env ${env.plugin} gives none`,
    'leave the supervised stage out with ~stages.<name>, or set this env for a later stage alone with stages.<name>.env=…',
  );
}
