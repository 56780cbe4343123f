// The points of a sweep as jobs: each is a whole run, whose folder comes back through the store.
import { basename, dirname, join } from 'node:path';
import { createAtomically, type ExecutorContext, type SweepRun } from 'recipe-rl/experimental';
import type { QueueClient } from './client.js';
import { outbound } from './job-config.js';
import { errorFrom } from './messages.js';

export async function remoteSweep(client: QueueClient, sweep: ExecutorContext): Promise<(point: SweepRun, dir: string) => Promise<void>> {
  await client.attach(sweep);
  let points = 0;
  return async (recipe, dir) => {
    const space = client.space(points++);
    const stages = recipe.stages.map(({ shown, ...stage }) => ({ ...stage, config: outbound(stage.config, shown) }));
    const { files, error } = await client.ask('points', { name: recipe.name, scale: recipe.scale, stages }, { space });
    // A folder that has its summary must have the rest.
    const partial = join(dirname(dir), `.${basename(dir)}.partial`);
    if (Object.keys(files).length > 0) await createAtomically(dir, () => client.blobs.receiveFolder(files, partial), partial);
    await client.blobs.store.remove(space);
    if (error) throw errorFrom(error);
  };
}
