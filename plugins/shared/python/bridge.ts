// Python processes that are kept for a whole stage, and replaced when they crash or hang.
import { InputError, messageOf, RecipeError } from 'recipe-rl';
import { limiter } from 'recipe-rl/experimental';
import { PythonProcess, type Program } from './process.js';

export interface Connection<Started> {
  readonly python: PythonProcess;
  /** What its `start` gave. */
  readonly started: Started;
}

/** Keeps one Python program available. A lost process is replaced when one is next needed. */
export class Bridge<Started = unknown> {
  private python?: PythonProcess;
  private connection?: Connection<Started>;
  private readonly inOrder = limiter(1);
  private disposed = false;

  /** Each new process is first called with `start`, which gets `params` and may take `startSeconds`. */
  constructor(
    private readonly program: Program,
    private readonly params: object,
    private readonly startSeconds: number,
  ) {}

  /** An episode keeps the process that it began with, so a restart fails it and cannot hand it another's state. */
  connect(): Promise<Connection<Started>> {
    return this.inOrder(async () => {
      if (this.connection?.python.alive) return this.connection;
      await this.python?.stop();
      if (this.disposed) throw new RecipeError(`${this.program.name} has been stopped`);
      const python = (this.python = new PythonProcess(this.program));
      return (this.connection = { python, started: await python.call<Started>('start', this.params, this.startSeconds) });
    });
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    await this.python?.stop();
  }
}

/** Lends bridges that serve one episode at a time, and makes as many as are asked for at once. */
export class BridgePool<Started = unknown> {
  private readonly all: Bridge<Started>[] = [];
  private readonly idle: Bridge<Started>[] = [];
  private disposed = false;

  constructor(private readonly make: () => Bridge<Started>) {}

  /** `release` gives the bridge back; that is done here if `work` throws. */
  async lend<T>(work: (connection: Connection<Started>, release: () => void) => Promise<T>): Promise<T> {
    if (this.disposed) throw new RecipeError('the env has been stopped');
    const bridge = this.idle.pop() ?? this.all[this.all.push(this.make()) - 1]!;
    let released = false;
    const release = (): void => {
      if (!released) this.idle.push(bridge);
      released = true;
    };
    try {
      return await work(await bridge.connect(), release);
    } catch (error) {
      release();
      throw error;
    }
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    await Promise.all(this.all.map((bridge) => bridge.dispose()));
  }
}

/** What fails before any episode is a fault of the set-up, which no retry mends. */
export function asInputError(error: unknown): never {
  throw error instanceof InputError ? error : new InputError(messageOf(error), { cause: error });
}

/** For `Env.timeLimits`: a little longer than the env's own, whose message says where Python was stuck. */
export function outerLimits(options: { readonly reset_timeout: number; readonly step_timeout: number }): { reset: number; step: number } {
  const slack = 10;
  return { reset: options.reset_timeout + slack, step: options.step_timeout + slack };
}
