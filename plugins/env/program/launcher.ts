// A started `env=program`: its endpoint, its processes, and the pace at which episodes begin.
import { availableParallelism } from 'node:os';
import type { Task } from 'recipe-rl';
import { withDeadline } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import { Endpoint } from 'recipe-rl/plugins/shared/endpoint/server.js';
import type { ProgramOptions, RecipeConfig } from 'recipe-rl/schemas';
import { Processes } from './processes.js';
import { commandRunner, moduleRunner } from './runners.js';
import { ProgramSession, type Setup } from './session.js';

/** Hundreds of programs that start at once would all be slow, and pass for hung. One that waits for something gives up its place. */
const STARTS = { perCore: 2, ms: 2000 };
const KEY_HINT = "each episode has its own in OPENAI_API_KEY, so a module must create its client inside the episode's function";

export class Launcher {
  private readonly endpoint = new Endpoint(KEY_HINT);
  private readonly processes = new Processes();
  private readonly starting = limiter(STARTS.perCore * availableParallelism());
  private setup: Setup | undefined;

  constructor(
    private readonly options: ProgramOptions,
    private readonly config: RecipeConfig,
  ) {}

  async start(): Promise<void> {
    const { options, config, endpoint, processes } = this;
    const { command, module, python, timeout } = options;
    const url = await endpoint.listen(0, '127.0.0.1');
    const runner = command ? commandRunner(command, processes, url) : moduleRunner(module!, python, timeout, processes, url);
    await runner.prepare?.();
    this.setup = { options, endpoint, runner, model: 'policy', needsScore: config.reward.plugin === 'score' };
  }

  open(task: Task): Promise<ProgramSession> {
    return new Promise((resolve, reject) => {
      this.starting(async () => {
        const opening = new ProgramSession(task, this.setup!).open().then(resolve, reject);
        await withDeadline(opening, STARTS.ms, 'it').catch(() => undefined);
      }).catch(reject);
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.processes.close(), this.endpoint.close()]);
  }
}
