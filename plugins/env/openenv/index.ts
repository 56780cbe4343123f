// An OpenEnv server as an env. Each episode has a websocket of its own, and so an instance of the environment.
import { definePlugin, type Env, type Lifecycle } from 'recipe-rl';
import { asInputError } from 'recipe-rl/env';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import { checkRowFiles } from 'recipe-rl/plugins/env/shared/row-splits.js';
import type { OpenEnvOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/openenv.schema.json' with { type: 'json' };
import { controlsOf, type Controls } from './controls.js';
import { OpenEnvServer } from './server.js';
import { openSession } from './session.js';
import { splitsOf, type StartData } from './tasks.js';

/** An environment need never say that it is done. */
const DEFAULT_TURNS = 32;

export default definePlugin({
  slot: 'env',
  name: 'openenv',
  schema,
  defaults: { agent: 'chat', reward: 'score' },
  check(options: OpenEnvOptions, context) {
    checkNoDemonstrations(options, context);
    const at = (...names: (keyof OpenEnvOptions)[]): string[] => names.map((name) => `${context.key}.${name}`);
    const files = at('train_file', 'test_file');
    const hasFiles = options.train_file !== null || options.test_file !== null;
    if (!hasFiles) context.noEffect(at('val_file', 'test_fraction'), files, 'the tasks are seeds');
    else context.noEffect(at('train_size', 'test_size'), files, 'the tasks are the rows of files');
  },
  create(options: OpenEnvOptions, { config: { grpo } }): Env & Lifecycle {
    checkRowFiles(options);
    const server = new OpenEnvServer(options, grpo.env_timeout);
    const callsTools = options.action_field === null;
    let [controls, maxParallel] = [undefined as Controls | undefined, options.max_parallel ?? 1];
    async function start(): Promise<void> {
      controls = await controlsOf(server, await server.start(), options);
      maxParallel = options.max_parallel ?? (await server.capacity());
    }
    return {
      observes: ['messages', callsTools ? 'tools' : 'text'],
      actions: [callsTools ? 'tools' : 'reply'],
      get maxParallel() {
        return maxParallel;
      },
      start: () => start().catch(asInputError),
      dispose: () => server.dispose(),
      tasks: () => splitsOf(options, grpo.max_rollout_turns ?? DEFAULT_TURNS),
      reset: ({ data }) => openSession(server, controls!, (data as StartData).$start, options),
    };
  },
});
