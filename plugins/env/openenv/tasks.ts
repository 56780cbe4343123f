// An OpenEnv task is what its `reset` is given: a seed, or whatever a row of the user's file says.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import range from 'lodash/range.js';
import type { Json, Task, TaskSplits } from 'recipe-rl';
import { readRows, refuseRow, textField, type Row } from 'recipe-rl/env';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import { rowSplits } from 'recipe-rl/plugins/env/shared/row-splits.js';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import type { OpenEnvOptions } from 'recipe-rl/schemas';

export type Start = { readonly prompt?: string; readonly reset: Readonly<Record<string, Json>> };
/** Beside it stand the row's own fields, for rewards. */
export type StartData = { readonly $start: Start };

/** The schema keeps `train_size` below it, so no size makes a test seed a training one. */
const FIRST_TEST_SEED = 1_000_000;

/** The id covers the options that change what a seed stands for. */
function taskOf($start: Start, fields: Row['value'], maxSteps: number, { reset }: OpenEnvOptions): Task {
  const id = createHash('sha256').update(JSON.stringify([$start, reset])).digest('hex').slice(0, 16);
  return { id, template: 'openenv', maxSteps, data: { ...fields, $start } };
}

function startOf(row: Row): Start {
  const [prompt, seed, given] = ['prompt', 'seed', 'reset'].map((name) => (valueAt(row, name) === '' ? undefined : valueAt(row, name)));
  if ([prompt, seed, given].every((value) => value === undefined)) {
    refuseRow(row, 'has no seed, reset or prompt', `it has ${Object.keys(row.value).map((name) => JSON.stringify(name)).join(', ')}`);
  }
  const reset = typeof given === 'string' ? tryParseJson(given) : (given ?? {});
  if (!isJsonObject(reset)) refuseRow(row, 'has a reset that is no JSON object', 'write it like {"level": 2}');
  const number = typeof seed === 'string' && /^\s*\d+(\.0)?\s*$/.test(seed) ? Number(seed) : seed;
  if (seed !== undefined && !Number.isSafeInteger(number)) {
    refuseRow(row, `has the seed ${JSON.stringify(seed)}`, 'write a whole number below 2^53');
  }
  return {
    ...(prompt !== undefined && { prompt: textField(row, 'prompt') }),
    reset: { ...(reset as Start['reset']), ...(number !== undefined && { seed: number }) },
  };
}

export async function splitsOf(options: OpenEnvOptions, maxSteps: number): Promise<TaskSplits> {
  const seeds = (from: number, count: number): Task[] =>
    range(from, from + count).map((seed) => taskOf({ reset: { seed } }, { seed }, maxSteps, options));
  if (options.train_file === null && options.test_file === null) {
    return { train: seeds(0, options.train_size), test: seeds(FIRST_TEST_SEED, options.test_size) };
  }
  return rowSplits(options, (file, bad) =>
    readEach(readRows(file, bad.note), bad, `${file} has no rows\n  give each a seed, a reset or a prompt`, (row) => {
      return { ...taskOf(startOf(row), row.value, maxSteps, options), place: basename(file) + row.place.slice(file.length) };
    }),
  );
}
