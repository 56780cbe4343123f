import type { RecipeConfig } from '../../schemas/options.js';
import { isScored } from './scoring.js';
import type { Purpose, Trainer } from './trainer.js';
import type { Episode } from './types.js';

/** The share of episodes with a bad ending from which the user is told. */
export const MANY = 0.25;
const SHOWN_CHARACTERS = 300;

function lastReply(episode: Episode): string {
  const { text } = episode.turns.at(-1)!.reply;
  return JSON.stringify(text.length > SHOWN_CHARACTERS ? `…${text.slice(-SHOWN_CHARACTERS)}` : text);
}

/** Episodes that fail for a reason that is not the task. */
export interface BadReplies {
  readonly share: number;
  /** The count, then one of the replies and the remedy. */
  readonly message: string;
}

export function cutReplies(config: RecipeConfig, episodes: readonly Episode[], purpose: Purpose): BadReplies | undefined {
  const cut = episodes.filter((episode) => episode.ending === 'truncated');
  if (!cut[0]) return undefined;
  const { generation } = config.policy;
  const key = purpose === 'evaluation' && generation.val_max_new_tokens !== null ? 'val_max_new_tokens' : 'max_new_tokens';
  // A chat API gives no token ids.
  const length = cut[0].turns.at(-1)!.reply.tokens.length || generation[key]!;
  const remedy =
    length < generation[key]!
      ? `the prompt left no room for policy.generation.${key}: see policy.max_total_sequence_length and the model's context`
      : `raise policy.generation.${key} from ${generation[key]}`;
  const count = `${cut.length} of ${episodes.length}`;
  const finding = `${count} ${purpose} episodes ended in a reply that was cut, such as this one at ${length} tokens`;
  return { share: cut.length / episodes.length, message: `${finding}\n  ${lastReply(cut[0])}\n  ${remedy}` };
}

export function unparsedReplies(episodes: readonly Episode[], purpose: Purpose): BadReplies | undefined {
  const unparsed = episodes.filter((episode) => episode.ending === 'unparseable');
  if (!unparsed[0]) return undefined;
  const finding = `${unparsed.length} of ${episodes.length} ${purpose} episodes ended in a reply that the agent cannot parse, such as`;
  const remedy = 'give the agent the prompt that the model was trained with, or teach the format in a supervised stage';
  return { share: unparsed.length / episodes.length, message: `${finding}\n  ${lastReply(unparsed[0])}\n  ${remedy}` };
}

export function disagreement({ sampler }: RecipeConfig, gap: number, limit: number): string {
  const finding = `the sampler's and the trainer's log-probabilities differ by ${gap.toPrecision(3)} a token, and the limit is ${limit}`;
  const remedy =
    sampler.plugin === 'local'
      ? 'try full precision on the CPU: if that mends it, the device or the precision is at fault'
      : `sampler ${sampler.plugin} must serve the same model, tokenizer and adapter; sampler=local cannot disagree`;
  return `${finding}\n  so the gradient is of another policy than the one that played\n  ${remedy}`;
}

/** Warns when many replies were cut or did not parse. */
export function reportReplies(trainer: Trainer, episodes: readonly Episode[], purpose: Purpose): void {
  const [cut, unparsed] = [cutReplies(trainer.config, episodes, purpose), unparsedReplies(episodes, purpose)];
  const ownLimit = purpose === 'evaluation' && trainer.config.policy.generation.val_max_new_tokens !== null;
  if (cut && cut.share >= MANY) trainer.warn(ownLimit ? 'truncated in evaluation' : 'truncated', cut.message);
  if (unparsed && unparsed.share >= MANY) trainer.warn('unparseable', unparsed.message);
}

export function reportDemonstrations(trainer: Trainer, episodes: readonly Episode[]): void {
  const failed = episodes.filter(isScored).find((episode) => !episode.score.success);
  if (!failed) return;
  trainer.warn('demonstration', `the demonstration of task ${failed.task.id} did not succeed (${failed.ending}), yet is trained on`);
}
