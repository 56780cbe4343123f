// Sends a stage's metrics to its loggers. Training waits for none of them, and whatever goes wrong in one is a warning.
import { limiter } from '../../base/concurrency.js';
import { withDeadline } from '../../base/deadline.js';
import { messageOf } from '../../base/errors.js';
import { namedFigures } from '../../base/json.js';
import type { LoggedRun, Logger } from '../../plugin/slots.js';
import type { Trainer } from '../../plugin/trainer.js';

/** Milliseconds that one call may take, and that the end of a stage waits for the calls that are left. */
const TIMEOUT = 60_000;
const MOST_WAITING = 1000;

/** One logger's calls, in order. */
class LoggerQueue {
  private readonly turn = limiter(1);
  private waiting = 0;
  private opened = false;
  private abandoned = false;

  constructor(
    private readonly logger: Logger,
    private readonly run: LoggedRun,
    private readonly fail: (error: unknown) => void,
  ) {
    void this.enqueue(() => this.open());
  }

  log(step: number, values: Readonly<Record<string, number>>): void {
    if (this.waiting >= MOST_WAITING) return this.fail(`it is ${MOST_WAITING} steps behind`);
    void this.enqueue(async () => {
      await this.open();
      await this.logger.log(step, values);
    });
  }

  async close(status: Parameters<NonNullable<Logger['close']>>[0], timeout: number): Promise<void> {
    const closed = this.enqueue(async () => (this.opened ? this.logger.close?.(status) : undefined));
    await withDeadline(closed, timeout, 'it').catch(this.fail);
    this.abandoned = true;
  }

  /** A server that was down at the start is tried again with each step. */
  private async open(): Promise<void> {
    if (!this.opened) await this.logger.open?.(this.run);
    this.opened = true;
  }

  private async enqueue(call: () => Promise<void>): Promise<void> {
    this.waiting++;
    await this.turn(async () => (this.abandoned ? undefined : withDeadline(call(), TIMEOUT, 'it'))).catch(this.fail);
    this.waiting--;
  }
}

export class Loggers {
  private readonly queues: LoggerQueue[];

  constructor({ config, slots, warn }: Trainer, run: LoggedRun) {
    this.queues = Object.keys(config.logger).map((name, index) => {
      const fail = (error: unknown): void => {
        warn(`logger ${name}`, `logger ${name} failed: ${messageOf(error)}\n  training goes on, and metrics.jsonl has every step`);
      };
      return new LoggerQueue(slots.logger[index]!, run, fail);
    });
  }

  log(step: number, prefix: 'train' | 'val' | 'eval', figures: object): void {
    for (const queue of this.queues) queue.log(step, Object.fromEntries(namedFigures(figures, prefix)));
  }

  async close(status: Parameters<LoggerQueue['close']>[0]): Promise<void> {
    await Promise.all(this.queues.map((queue) => queue.close(status, status === 'interrupted' ? TIMEOUT / 10 : TIMEOUT)));
  }
}
