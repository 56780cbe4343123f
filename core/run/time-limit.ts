import { LONGEST_TIMER } from '../browser/deadline.js';
import { secondsSince } from '../train/trainer.js';
import { Interrupted } from './interrupt.js';

/** As `timeout` exits. */
const EXIT_CODE = 124;

/** `checkpointing.checkpoint_must_save_by`, counted from now. */
export class TimeLimit {
  private readonly controller = new AbortController();
  private readonly start = performance.now();
  private readonly seconds: number = Infinity;
  private readonly timer: NodeJS.Timeout | undefined;
  readonly signal = this.controller.signal;

  /** `limit` is `DD:HH:MM:SS`. */
  constructor(private readonly limit: string | null) {
    if (limit === null) return;
    const [days, hours, minutes, seconds] = limit.split(':').map(Number) as [number, number, number, number];
    this.seconds = ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
    if (this.seconds * 1000 <= LONGEST_TIMER) this.timer = setTimeout(() => this.expire(), this.seconds * 1000).unref();
  }

  /** Aborts now if work of that length would pass the limit. */
  expect(seconds: number): void {
    if (secondsSince(this.start) + seconds >= this.seconds) this.expire();
  }

  cancel(): void {
    clearTimeout(this.timer);
  }

  private expire(): void {
    this.controller.abort(new Interrupted(`stopped by the time limit: checkpointing.checkpoint_must_save_by is ${this.limit}`, EXIT_CODE));
  }
}
