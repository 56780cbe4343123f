// Where episodes wait for their next reply, and what decides which of them go to the sampler together.
//
// In lockstep that is all that are open, once the last has asked. What the sampler sees then never depends on timing, so a run repeats
// exactly. By arrival it is whichever have asked, so a slow episode holds up no other; but a batch's shape changes its rounding.
import { performance } from 'node:perf_hooks';
import sortBy from 'lodash/sortBy.js';
import { secondsSince } from '../base/deadline.js';
import type { Prompt } from '../model/chat/messages.js';
import type { Completion } from '../model/policy/policy.js';
import type { Env } from '../plugin/slots.js';
import type { Trainer } from '../plugin/trainer.js';
import type { LiveEpisode } from './episode.js';

/** An env waits if it keeps a prompt back for so many milliseconds in which this process has nothing to do. A reset may start a program. */
const PATIENCE = { reset: 5000, step: 500 };
/** By arrival, an idle sampler lets so many milliseconds pass for others to join. */
const GATHERING = 20;

/** Those that have been seen to wait. */
const waitingEnvs = new WeakSet<Env>();

export interface AskedTurn {
  readonly episode: LiveEpisode;
  readonly prompt: Prompt;
}

interface Waiting extends AskedTurn {
  answer(reply: Completion | undefined): void;
}

/** What gives the replies, in the order of their prompts. One that is `concurrent` is not left to finish before it is called again. */
export interface Replier {
  readonly concurrent?: boolean;
  reply(turns: readonly AskedTurn[]): Promise<readonly (Completion | undefined)[]>;
}

export class TurnQueue {
  /** In which the replier had work. */
  busySeconds = 0;
  /** The first thing that went wrong. From then on no turn is answered. */
  failure: { readonly error: unknown } | undefined;
  /** Each open episode's place among them all. */
  private readonly open = new Map<LiveEpisode, number>();
  private opened = 0;
  private waiting: Waiting[] = [];
  private calls = 0;
  private busySince = 0;
  private onLeaving: (() => void) | undefined;
  private timer: NodeJS.Timeout | undefined;
  /** Undefined while that is left to be seen. */
  private readonly waits: boolean | undefined;

  constructor(
    private readonly trainer: Pick<Trainer, 'config' | 'slots' | 'signal'>,
    private readonly replier: Replier,
  ) {
    this.waits = { lockstep: false, arrival: true, auto: trainer.slots.env.waits }[trainer.config.grpo.rollout_schedule];
  }

  get byArrival(): boolean {
    return this.waits ?? waitingEnvs.has(this.trainer.slots.env);
  }

  /** The episodes that are open. */
  get size(): number {
    return this.open.size;
  }

  /** For one caller at a time. */
  nextLeaving(): Promise<void> {
    return new Promise((resolve) => (this.onLeaving = resolve));
  }

  join(episode: LiveEpisode): void {
    this.open.set(episode, this.opened++);
  }

  leave(episode: LiveEpisode): void {
    this.open.delete(episode);
    this.onLeaving?.();
    this.schedule();
  }

  /** Undefined if there will be no reply: the episode is then to be given up. */
  ask(turn: AskedTurn): Promise<Completion | undefined> {
    return new Promise((answer) => {
      this.waiting.push({ ...turn, answer });
      this.schedule();
    });
  }

  fail(error: unknown): void {
    this.failure ??= { error };
    this.schedule();
  }

  private schedule(): void {
    if (this.failure) for (const { answer } of this.take()) answer(undefined);
    if (this.waiting.length === 0 || (this.calls > 0 && !this.replier.concurrent)) return;
    if (this.waiting.length === this.open.size) void this.send();
    else if (this.byArrival) this.timer ??= setTimeout(() => void this.send(), GATHERING);
    else if (this.waits === undefined && !this.timer) this.watch(performance.eventLoopUtilization().idle);
  }

  /** Only idle time counts, so that an env that merely computes keeps its schedule on a machine of any speed. */
  private watch(idleBefore: number): void {
    const patience = PATIENCE[this.waiting[0]!.episode.turns.length === 0 ? 'reset' : 'step'];
    const left = patience - (performance.eventLoopUtilization().idle - idleBefore);
    if (left > 0) {
      this.timer = setTimeout(() => this.watch(idleBefore), left);
      return;
    }
    waitingEnvs.add(this.trainer.slots.env);
    void this.send();
  }

  /** In the order in which the episodes were opened, which keeps a group's prompts together. */
  private take(): Waiting[] {
    clearTimeout(this.timer);
    const turns = sortBy(this.waiting, ({ episode }) => this.open.get(episode));
    [this.waiting, this.timer] = [[], undefined];
    return turns;
  }

  private async send(): Promise<void> {
    const turns = this.take();
    if (this.calls++ === 0) this.busySince = performance.now();
    let replies: readonly (Completion | undefined)[] = [];
    try {
      this.trainer.signal.throwIfAborted();
      replies = await this.replier.reply(turns);
    } catch (error) {
      this.failure ??= { error };
    }
    if (--this.calls === 0) this.busySeconds += secondsSince(this.busySince);
    turns.forEach(({ answer }, index) => answer(replies[index]));
    this.schedule();
  }
}
