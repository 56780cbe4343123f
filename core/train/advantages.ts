// A step's advantages. The `advantage` plugin may give an episode one value, one for each turn, or one for each token of a turn.
import { RecipeError } from '../base/errors.js';
import { Random } from '../base/random.js';
import { shown } from '../base/shapes.js';
import { usesAdvantage } from '../model/policy/training.js';
import type { Episode, EpisodeAdvantage, ScoredEpisode, TurnAdvantage } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';

export type Advantages = ReadonlyMap<Episode, EpisodeAdvantage>;

export function advantageAt(advantage: EpisodeAdvantage, turn: number): TurnAdvantage {
  return typeof advantage === 'number' ? advantage : advantage[turn]!;
}

/** Whether no token has an advantage. */
export function isZero(advantage: EpisodeAdvantage): boolean {
  return typeof advantage === 'number' ? advantage === 0 : advantage.every(isZero);
}

/** `counts` are the tokens of each turn's reply. */
function faultOf(advantage: unknown, counts: readonly number[]): string | undefined {
  if (!Array.isArray(advantage)) return Number.isFinite(advantage) ? undefined : `it is ${shown(advantage)}`;
  if (advantage.length !== counts.length) return `it has ${advantage.length} values for ${counts.length} turns`;
  const faults = counts.map((count, turn) => {
    const values: unknown[] = Array.isArray(advantage[turn]) ? Array.from(advantage[turn]) : new Array(count).fill(advantage[turn]);
    if (values.length !== count) return `turn ${turn + 1} has ${values.length} values for ${count} tokens`;
    const at = values.findIndex((value) => !Number.isFinite(value));
    return at < 0 ? undefined : `turn ${turn + 1} has ${shown(values[at])}`;
  });
  return faults.find(Boolean);
}

/** One for each episode. They are all 1 for an objective that learns from no reward. */
export function estimateAdvantages(trainer: Trainer, episodes: readonly ScoredEpisode[], step: number): EpisodeAdvantage[] {
  const { config, slots, stage } = trainer;
  if (!usesAdvantage(slots.objective)) return episodes.map(() => 1);
  const advantages = slots.advantage.estimate(episodes, new Random(config.seed, stage, 'advantage', step));
  const finding = `advantage ${config.advantage.plugin} did not give one finite number for each of ${episodes.length} episodes`;
  const refuse = (fault: string): never => {
    throw new RecipeError(`${finding}, or for each turn or token of one\n  ${fault}`);
  };
  if (advantages?.length !== episodes.length) refuse(`it gave ${shown(advantages)}`);
  for (const [index, { id, turns }] of episodes.entries()) {
    const fault = faultOf(advantages[index], turns.map(({ reply }) => reply.tokens.length));
    if (fault) refuse(`for episode ${id}, ${fault}`);
  }
  return [...advantages];
}
