// The points of a sweep as jobs: each is a whole run, whose folder comes back through the store.
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import cloneDeepWith from 'lodash/cloneDeepWith.js';
import { messageOf, RecipeError, type Plugin, type RunOptions } from 'recipe-rl';
import { filesUnder, type ExecutorContext } from 'recipe-rl/experimental';
import { escapeInterpolation } from '../../../core/config/interpolation.js';
import { fromPlain } from '../../../core/config/node.js';
import { formatYaml } from '../../../core/config/print.js';
import type { SweepRun } from '../../../core/plugin/executor.js';
import { loadRecipe, type Recipe } from '../../../core/recipe/load.js';
import { LOCK } from '../../../core/recipe/lock-file.js';
import { runRecipe } from '../../../core/run/run.js';
import { receiveFolder, sendFolder, type BlobStore } from './blob-store.js';
import type { QueueClient } from './client.js';
import { inbound, outbound, type MachineSettings } from './job-config.js';
import { errorFrom, type Messages } from './messages.js';

export async function remotePoints(link: QueueClient, sweep: ExecutorContext): Promise<(point: SweepRun, dir: string) => Promise<void>> {
  await link.attach(sweep);
  let points = 0;
  return async (recipe, dir) => {
    const space = link.space(points++);
    const stages = recipe.stages.map(({ shown, ...stage }) => ({ ...stage, config: outbound(stage.config, shown) }));
    const { files, error } = await link.ask('points', { name: recipe.name, scale: recipe.scale, stages }, { space });
    // A folder that has its summary must have the rest.
    const partial = join(dirname(dir), `.${basename(dir)}.partial`);
    rmSync(partial, { recursive: true, force: true });
    await receiveFolder(link.blobs, files, partial);
    if (Object.keys(files).length > 0) renameSync(partial, dir);
    await link.blobs.store.remove(space);
    if (error) throw errorFrom(error);
  };
}

/** The point as a recipe that writes to `<scratch>/run`. No text in it is taken for an interpolation. */
export function loadPoint(
  point: Messages['points'],
  machine: MachineSettings,
  plugins: readonly Plugin[],
  scratch: string,
): Promise<Recipe> {
  const configs = point.stages.map(({ config }) => inbound(config, machine, plugins));
  const placed = configs.map((config) => ({ ...config, run: { ...config.run, dir: join(scratch, 'run') } }));
  const stages = Object.fromEntries(point.stages.map(({ name, from }, index) => [name, { ...(from && { from }), ...placed[index] }]));
  const lock = { format: 1, name: point.name, ...(point.scale && { scale: point.scale }) };
  const escape = (value: unknown): unknown => (typeof value === 'string' ? escapeInterpolation(value) : undefined);
  const contents: unknown = cloneDeepWith({ ...placed.at(-1), lock, stages }, escape);
  writeFileSync(join(scratch, LOCK), formatYaml(fromPlain(contents, { kind: 'other', label: 'the job' })));
  return loadRecipe(join(scratch, LOCK), [], { plugins });
}

/** However the run ends, that is the point's result, unless it was interrupted. */
export async function trainPoint(recipe: Recipe, parcels: BlobStore, space: string, options: RunOptions): Promise<Messages['finished']> {
  const dir = recipe.config.run.dir!;
  let error: Messages['finished']['error'];
  try {
    await runRecipe(recipe, options);
  } catch (thrown) {
    options.signal?.throwIfAborted();
    error = { message: messageOf(thrown), exitCode: thrown instanceof RecipeError ? thrown.exitCode : 1 };
  }
  return {
    files: await sendFolder(
      parcels,
      space,
      dir,
      filesUnder(dir).filter((name) => !/(^|\/)\./.test(name)),
    ),
    error,
  };
}
