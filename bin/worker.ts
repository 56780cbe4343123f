import { InputError } from '../core/base/errors.js';
import type { WorkerFlags } from '../core/plugin/executor.js';
import { openProject } from '../core/recipe/project.js';
import { interruptible } from '../core/run/interrupt.js';
import { workerHost } from '../core/run/worker.js';
import { builtins } from '../plugins/index.js';

export default async function worker(overrides: string[], { executor, ...flags }: WorkerFlags & { executor?: string }): Promise<void> {
  const { plugins } = await openProject(process.cwd(), builtins);
  const able = plugins.filter(({ slot, work }) => slot === 'executor' && work);
  const plugin = able.findLast(({ name }) => name === (executor ?? able[0]!.name));
  const names = able.map(({ name }) => name).join(', ');
  if (!plugin) throw new InputError(`--executor is ${executor}, but the executors that have workers are ${names}`);
  await interruptible((signal) => plugin.work!(flags, workerHost(plugins, overrides, { signal, progress: process.stderr })));
}
