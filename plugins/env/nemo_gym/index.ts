// A NeMo Gym resources server as an env: tasks come from its JSON Lines files, and tool calls and grading go to it over HTTP.
import { definePlugin, InputError, type Task } from 'recipe-rl';
import { BadRows, checkExists, Service, ServiceError } from 'recipe-rl/env';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import { chatAliases, type StoredMessage } from 'recipe-rl/plugins/shared/data/chat.js';
import type { NemoGymOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/nemo_gym.schema.json' with { type: 'json' };
import { observationOf, readTasks, type GymRow } from './rows.js';
import { openSession } from './session.js';

/** Gym itself sets no limit, so a model that never stops calling tools would never be graded. */
const DEFAULT_TURNS = 32;

export default definePlugin({
  slot: 'env',
  name: 'nemo_gym',
  schema,
  check: checkNoDemonstrations,
  create({ url, train_file, val_file, test_file, max_parallel }: NemoGymOptions, { config: { grpo } }) {
    checkExists('env.train_file', train_file);
    checkExists('env.val_file', val_file);
    checkExists('env.test_file', test_file);
    // One attempt: a tool call that is sent twice may act twice. The trainer plays the whole episode again instead.
    const server = new Service({ key: 'env.url', url, timeout: grpo.env_timeout });
    const turns = grpo.max_rollout_turns ?? DEFAULT_TURNS;
    return {
      observes: ['messages', 'tools'] as const,
      actions: ['tools'] as const,
      maxParallel: max_parallel,
      async start() {
        // Any status will do: older servers lack this route.
        await server.request('/reverify_mode').catch((error: unknown) => {
          if (!(error instanceof ServiceError)) throw error;
          if (error.status === undefined) throw new InputError(error.message);
        });
      },
      dispose: async () => server.close(),
      async tasks() {
        const bad = new BadRows();
        const read = async (file: string | null): Promise<Task[]> => (file === null ? [] : readTasks(file, turns, bad));
        return bad.checked({ train: await read(train_file), validation: await read(val_file), test: await read(test_file) });
      },
      firstObservation: (task: Task) => observationOf(task.data as GymRow),
      // The id comes first, since rows with one prompt may differ in what only the server sees.
      aliases: async ({ id, data }: Task) => [id, ...(await chatAliases(observationOf(data as GymRow).messages as StoredMessage[]))],
      reset: (task: Task) => openSession(server, task.data as GymRow),
    };
  },
});
