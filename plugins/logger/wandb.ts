// Logs to Weights & Biases through its Python client, which python/recipe_wandb.py wraps.
import { basename, join, resolve } from 'node:path';
import { definePlugin } from 'recipe-rl';
import { Bridge, interpreter, PYTHON_DIR } from 'recipe-rl/env';
import type { WandbOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/logger/wandb.schema.json' with { type: 'json' };

/** Less than a logger is waited for, so that the message says where Python was stuck. */
const SECONDS = 50;

export default definePlugin({
  slot: 'logger',
  name: 'wandb',
  schema,
  create({ python, project, entity, name, mode }: WandbOptions) {
    const script = join(PYTHON_DIR, 'recipe_wandb.py');
    const program = { name: 'its client', python: interpreter(python), pythonKey: 'logger.wandb.python', script };
    let bridge: Bridge | undefined;
    const call = async (method: string, params: object): Promise<void> => (await bridge!.connect()).python.call(method, params, SECONDS);
    return {
      async open({ dir, recipe, stage, config }) {
        const settings = { project: project ?? process.env.WANDB_PROJECT ?? recipe, entity, name: name ?? basename(dir), mode };
        bridge ??= new Bridge(program, { folder: resolve(dir, 'logs', 'wandb'), config: { [stage]: config }, settings }, SECONDS);
        await bridge.connect();
      },
      log: (step, values) => call('log', { step, values }),
      close: (status) => call('finish', { failed: status !== 'completed' }),
      dispose: async () => bridge?.dispose(),
    };
  },
});
