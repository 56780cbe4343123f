// Explains bad signs in a batch of episodes, with an example and a remedy. The loop, the guards and `recipe doctor` share these texts.
import groupBy from 'lodash/groupBy.js';
import isEmpty from 'lodash/isEmpty.js';
import type { RecipeConfig } from '../../schemas/options.js';
import type { Episode } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';
import type { Purpose } from './generation.js';
import { isScored } from './rewards.js';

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
  const { prompt, reply } = cut[0].turns.at(-1)!;
  // A chat API gives no token ids.
  const length = prompt.tokens.length > 0 ? reply.tokens.length : generation[key]!;
  const limits = "see policy.max_total_sequence_length and the model's context";
  const remedy =
    length < generation[key]!
      ? `the prompt left no room for policy.generation.${key}: ${limits}, or shorten what the env shows`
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

/** `gap` is a step's `logprob_gap`. */
export function disagreement({ sampler }: RecipeConfig, gap: number, limit: number): string {
  return (
    `the sampler's and the trainer's log-probabilities differ by ${gap.toPrecision(3)} a token, and the limit is ${limit}\n` +
    '  so the gradient is of another policy than the one that played\n' +
    `  if sampler ${sampler.plugin} has its own copy of the model, give it the policy's weights, precision and image settings\n` +
    '  otherwise try full precision on the CPU: if that mends it, the device or the precision is at fault'
  );
}

/** Warns when many replies were cut or did not parse. */
export function reportReplies(trainer: Trainer, episodes: readonly Episode[], purpose: Purpose): void {
  const [cut, unparsed] = [cutReplies(trainer.config, episodes, purpose), unparsedReplies(episodes, purpose)];
  const ownLimit = purpose === 'evaluation' && trainer.config.policy.generation.val_max_new_tokens !== null;
  // A teacher scores the start of a reply as well as a whole one, so only a reward can suffer from the cut.
  const hasReward = purpose === 'evaluation' && episodes.some((episode) => isScored(episode) && !isEmpty(episode.score.terms));
  const matters = trainer.slots.objective.usesAdvantage !== false || hasReward;
  if (cut && cut.share >= MANY && matters) trainer.warn(ownLimit ? 'truncated in evaluation' : 'truncated', cut.message);
  if (unparsed && unparsed.share >= MANY) trainer.warn('unparseable', unparsed.message);
}

export interface Explanation {
  /** `hard` is what is left when nothing else shows. */
  readonly cause: 'solved' | 'replies' | 'identical' | 'hard';
  /** The evidence and the remedy. */
  readonly text: string;
}

const NEARLY_ALL = 0.9;

function transcriptOf({ turns }: Episode): string {
  return JSON.stringify(turns.map(({ reply }) => reply.text));
}

/** Why the rollouts of each of a step's tasks all scored the same. */
export function whyNoSignal(config: RecipeConfig, episodes: readonly Episode[]): Explanation {
  const scored = episodes.filter(isScored);
  const successes = scored.filter(({ score }) => score.success).length;
  if (successes > 0 && successes === scored.length) {
    const finding = 'every episode succeeds: the tasks are too easy, or the reward accepts anything';
    return { cause: 'solved', text: `${finding}\n  choose harder tasks` };
  }
  const [cut, unparsed] = [cutReplies(config, episodes, 'training'), unparsedReplies(episodes, 'training')];
  if ((cut?.share ?? 0) + (unparsed?.share ?? 0) >= NEARLY_ALL) {
    return { cause: 'replies', text: ((cut?.share ?? 0) > (unparsed?.share ?? 0) ? cut : unparsed)!.message };
  }
  const groups = Object.values(groupBy(scored, 'group'));
  if (groups.length > 0 && groups.every((group) => new Set(group.map(transcriptOf)).size === 1)) {
    const { temperature, top_p: topP, top_k: topK } = config.policy.generation;
    const settings = `policy.generation.temperature (${temperature}), top_p (${topP}) or top_k (${topK})`;
    return { cause: 'identical', text: `the rollouts of each task are identical, word for word\n  raise ${settings}` };
  }
  const finding = `the rollouts differ, but each task's all get one reward (${successes} of ${scored.length} succeed)`;
  const remedy =
    'choose tasks that the policy sometimes solves, add a supervised stage, reward progress, or raise grpo.num_generations_per_prompt';
  return { cause: 'hard', text: `${finding}\n  ${remedy}` };
}
