// The backend's process: it answers its parent's requests one at a time, and ends with its parent.
import { limiter } from '../../base/concurrency.js';
import { messageOf, RecipeError } from '../../base/errors.js';
import type { RuntimeSettings } from './backend.js';
import type { Reply, Request } from './process.js';
import { Runtime } from './runtime.js';

const runtime = new Runtime(JSON.parse(process.argv[2]!) as RuntimeSettings);

async function answer({ id, method, args }: Request): Promise<Reply> {
  try {
    const value = await (runtime[method] as (...values: unknown[]) => Promise<unknown>)(...args);
    return { id, value, traffic: runtime.traffic, peakBytes: runtime.provider.peakBytes };
  } catch (error) {
    return { id, error: messageOf(error), exitCode: error instanceof RecipeError ? error.exitCode : undefined };
  }
}

const turn = limiter(1);
process.on('message', (request: Request) => {
  void turn(async () => {
    // Sending fails only when the parent is gone, and then `disconnect` follows.
    process.send!(await answer(request), () => undefined);
  });
});
process.on('disconnect', () => process.exit());
// Ctrl-C and a scheduler's signals reach the whole process group. The parent decides when this process ends.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
