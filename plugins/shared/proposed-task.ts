import type { Episode, Task } from 'recipe-rl';

/** An env in which the policy writes a task gives that task as `facts.task` of its verdict. */
export function proposedTask({ verdict }: Episode): Task | undefined {
  return (verdict?.facts?.task ?? undefined) as Task | undefined;
}
