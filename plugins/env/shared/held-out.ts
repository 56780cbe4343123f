import max from 'lodash/max.js';
import partition from 'lodash/partition.js';
import { Random, type Task, type TaskSplits } from 'recipe-rl';

/** Holds out about `fraction` of a file's tasks. A task's id alone decides, so neither a new seed nor new rows move one into training. */
export function heldOut(tasks: readonly Task[], fraction: number): TaskSplits {
  const drawOf = ({ id }: Task): number => new Random('dataset split', id).next();
  // A few tasks can all fall in the test share by chance. Then the one nearest to its edge is trained on.
  const edge = fraction < 1 ? Math.min(fraction, max(tasks.map(drawOf)) ?? 0) : 1;
  const [test, train] = partition(tasks, (task) => drawOf(task) < edge);
  return { train, test };
}
