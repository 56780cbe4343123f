// The splits of an env whose tasks are the rows of `train_file`, `val_file` and `test_file`.
import type { Task, TaskSplits } from 'recipe-rl';
import { BadRows, checkExists } from 'recipe-rl/env';
import type { DatasetOptions } from 'recipe-rl/schemas';
import { heldOut } from './held-out.js';

export type RowFiles = Pick<DatasetOptions, 'train_file' | 'val_file' | 'test_file' | 'test_fraction'>;

export function checkRowFiles(files: RowFiles): void {
  for (const option of ['train_file', 'val_file', 'test_file'] as const) checkExists(`env.${option}`, files[option]);
}

export async function rowSplits(files: RowFiles, read: (file: string, bad: BadRows) => Promise<Task[]>): Promise<TaskSplits> {
  const { train_file, val_file, test_file, test_fraction } = files;
  const bad = new BadRows();
  const rows = train_file === null ? [] : await read(train_file, bad);
  const validation = val_file === null ? undefined : await read(val_file, bad);
  if (test_file !== null) return bad.checked({ train: rows, validation, test: await read(test_file, bad) });
  return bad.checked({ ...heldOut(rows, test_fraction), validation });
}
