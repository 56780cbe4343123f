// Rollouts, gradients and the points of a sweep as jobs on a Redis queue, which `recipe worker` takes on any machine.
// A job holds only keys: what is large passes through a store, a shared folder or S3. BullMQ is loaded only when a run or a worker starts.
import { definePlugin } from 'recipe-rl';
import type { BullmqOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/executor/bullmq.schema.json' with { type: 'json' };
import type { QueueClient } from './client.js';

export default definePlugin({
  slot: 'executor',
  name: 'bullmq',
  schema,
  check({ jobs }: BullmqOptions, { key, noEffect }) {
    if (!jobs.includes('rollouts')) noEffect([`${key}.episodes_per_job`], [`${key}.jobs`], `${key}.jobs leaves out rollouts`);
    if (!jobs.includes('gradients')) noEffect([`${key}.gradient_shards`], [`${key}.jobs`], `${key}.jobs leaves out gradients`);
  },
  work: async (flags, host) => (await import('./worker.js')).work(flags, host),
  create(options: BullmqOptions) {
    let client: QueueClient | undefined;
    return {
      async start() {
        client = await (await import('./client.js')).QueueClient.open(options);
      },
      takeStage: async (stage) => (await import('./remote-stage.js')).remoteStage(client!, stage),
      ...(options.jobs.includes('points') && {
        takeSweep: async (sweep) => (await import('./remote-sweep.js')).remoteSweep(client!, sweep),
      }),
      dispose: async () => client?.close(),
    };
  },
});
