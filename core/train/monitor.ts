// Ends a stage that cannot learn: it asks the guards after each step, and counts the updates whose gradient was not finite.
import { CheckError } from '../base/errors.js';
import type { Episode, StepMetrics } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';
import { whyNoSignal } from './diagnostics.js';
import type { Update } from './learn.js';

/** The steps that guards can look back on. */
const HISTORY = 1000;

const hasSignal = (step: StepMetrics): boolean => step.zero_advantage_fraction < 1;

export class Monitor {
  private skippedInARow = 0;
  /** The episodes of the last step, while no step of the stage has had an advantage. */
  private withoutSignal: readonly Episode[] | undefined;
  private hadSignal: boolean;

  constructor(
    private readonly trainer: Trainer,
    private history: readonly StepMetrics[] = [],
  ) {
    this.hadSignal = history.some(hasSignal);
  }

  /** Throws a `CheckError` if the run is to stop after this step. */
  step(metrics: StepMetrics, episodes: readonly Episode[], updates: readonly Update[]): void {
    const { config, slots, warn } = this.trainer;
    for (const update of updates) this.count(update);
    if (slots.objective.learnsFrom !== 'rollouts') return;
    this.hadSignal ||= hasSignal(metrics);
    this.withoutSignal = this.hadSignal ? undefined : episodes;
    this.history = [...this.history, metrics].slice(-HISTORY);
    for (const [index, guard] of slots.guard.entries()) {
      const [name, alarm] = [Object.keys(config.guard)[index], guard.watch({ history: this.history, episodes })];
      if (alarm?.stops) throw new CheckError(`${alarm.message}\n  guard ${name} stopped the run; to switch it off, add '~guard.${name}'`);
      if (alarm) warn(`guard ${name}`, alarm.message);
    }
  }

  /** A stage may be too short for a guard to stop it. */
  end(): void {
    if (!this.withoutSignal) return;
    const { config, stage, warn } = this.trainer;
    const finding = `no group had an advantage in any step of stage ${stage}, so it learned nothing from the reward`;
    warn('no signal', `${finding}\n  ${whyNoSignal(config, this.withoutSignal).text}`);
  }

  private count({ skipped }: Update): void {
    this.skippedInARow = skipped ? this.skippedInARow + 1 : 0;
    if (this.skippedInARow >= this.trainer.config.policy.max_skipped_updates) {
      throw new CheckError(
        `the gradient was not finite in ${this.skippedInARow} updates in a row, which is policy.max_skipped_updates\n` +
          '  they were skipped, so the weights are intact; try a lower optimizer.lr, or clamp the KL term',
      );
    }
    if (!skipped) return;
    this.trainer.warn('skipped', 'an update was skipped because its gradient was not finite; metrics.jsonl counts skipped_updates');
  }
}
