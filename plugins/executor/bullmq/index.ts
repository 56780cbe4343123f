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
  create(options: BullmqOptions) {
    let link: QueueClient | undefined;
    return {
      async start() {
        link = await (await import('./client.js')).QueueClient.open(options);
      },
      takeStage: async (stage) => (await import('./remote-stage.js')).remoteStage(link!, stage),
      ...(options.jobs.includes('points') && {
        takeSweep: async (sweep) => (await import('./remote-sweep.js')).remotePoints(link!, sweep),
      }),
      dispose: async () => link?.close(),
    };
  },
});
