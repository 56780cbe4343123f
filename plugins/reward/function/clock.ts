// The time that each call of a reward function has used. Calls share one thread, so an async hook notes whose code is running: a call is
// not charged for the computing of another, and the process shows that it is alive between any two of them, also within one tick.
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { HEARTBEAT_MS, type Report } from './messages.js';

export class CallClock {
  /** The milliseconds that each open call has used. */
  private readonly used = new Map<number, number>();
  private readonly owner = new AsyncLocalStorage<number>();
  private running: number | undefined;
  private last = performance.eventLoopUtilization();
  private lastHeartbeat = 0;

  constructor(
    private readonly limitMs: number,
    private readonly report: (message: Report) => void,
  ) {
    createHook({ before: () => this.switchTo(this.owner.getStore()) }).enable();
    setInterval(() => this.heartbeat(), HEARTBEAT_MS).unref();
  }

  /** Does `work` as the call `id`, which is reported `late` if it uses up its time. */
  time<T>(id: number, work: () => Promise<T>): Promise<T> {
    this.charge();
    this.used.set(id, 0);
    this.switchTo(id);
    return this.owner.run(id, work).finally(() => {
      this.charge();
      this.used.delete(id);
    });
  }

  private switchTo(id: number | undefined): void {
    if (id === this.running) return;
    this.charge();
    this.running = id;
    // Code of no open call may be keeping the event loop from all of them.
    if (this.used.has(id!) && performance.now() - this.lastHeartbeat >= HEARTBEAT_MS) this.heartbeat();
  }

  /** A call is charged the time in which all waited, its own computing, and an equal share of that which is no open call's. */
  private charge(): void {
    const { used, running, last } = this;
    const now = (this.last = performance.eventLoopUtilization());
    const shareOf = (id: number): number => (used.has(running!) ? Number(id === running) : 1 / used.size);
    for (const [id, ms] of used) used.set(id, ms + now.idle - last.idle + shareOf(id) * (now.active - last.active));
  }

  private heartbeat(): void {
    this.lastHeartbeat = performance.now();
    this.charge();
    for (const [id, ms] of this.used) {
      if (ms < this.limitMs) continue;
      this.used.delete(id);
      this.report({ type: 'late', id });
    }
    this.report({ type: 'heartbeat' });
  }
}
