// What the episodes and the gradient step of a dry run show.
import type { RecipeConfig } from '../../../schemas/options.js';
import { counted, withoutMiddle } from '../../base/format.js';
import type { ChatFormat } from '../../model/chat/messages.js';
import type { Episode } from '../../plugin/domain.js';
import type { Guard } from '../../plugin/slots.js';
import { usesAdvantage } from '../../model/policy/training.js';
import type { Trainer } from '../../plugin/trainer.js';
import { cutReplies, disagreement, MANY, unparsedReplies, whyNoSignal } from '../../train/diagnostics.js';
import { wilson } from '../../train/intervals.js';
import { isScored } from '../../train/rewards.js';
import { promptText } from '../folder/episodes.js';
import type { DryRun } from './dry-run.js';
import { finding, type Finding } from './findings.js';

type Limits = Required<NonNullable<Guard['limits']>>;

/** What a guard would have stopped wastes a run all the more where it is switched off. These limits then hold. */
const LIMITS: Limits = { truncated_fraction: 0.5, logprob_gap: 0.25 };

function playing(config: RecipeConfig, { episodes }: DryRun): Finding {
  const masked = episodes.filter((episode) => !isScored(episode));
  const successes = episodes.filter(isScored).filter(({ score }) => score.success).length;
  const played = `${counted(episodes.length, 'episode')} on env ${config.env.plugin}, of which ${successes} succeeded`;
  if (masked[0]) return finding('episodes', 'warning', `${played} and ${masked.length} could not be scored\n  ${masked[0].error}`);
  return finding('episodes', 'ok', played);
}

function screens(config: RecipeConfig, { episodes }: DryRun): Finding[] {
  const screenshots = episodes.flatMap(({ turns }) => turns.flatMap(({ observation }) => observation.screenshot ?? []));
  if (!screenshots[0]) return [];
  const distinct = new Set(screenshots.map(({ hash }) => hash)).size;
  const seen = `${counted(screenshots.length, 'screenshot')} of ${screenshots[0].width}×${screenshots[0].height}, ${distinct} distinct`;
  if (distinct === 1 && screenshots.length > episodes.length) {
    return [finding('screens', 'warning', `${seen}\n  no task and no action changed the screen: is it frozen?`)];
  }
  const blank = config.grpo.check_screens ? ', none blank' : '; grpo.check_screens is off, so blank ones are not caught';
  return [finding('screens', 'ok', seen + blank)];
}

function replies(config: RecipeConfig, { episodes, metrics }: DryRun, limits: Limits): Finding[] {
  const purpose = metrics ? 'training' : 'evaluation';
  const [cut, unparsed] = [cutReplies(config, episodes, purpose), unparsedReplies(episodes, purpose)];
  const [cutCount, unparsedCount] = [cut, unparsed].map((bad) => Math.round((bad?.share ?? 0) * episodes.length)) as [number, number];
  const lengths = episodes.flatMap(({ turns }) => turns.map(({ reply }) => reply.tokens.length));
  const longest = `the longest has ${counted(Math.max(0, ...lengths), 'token')}`;
  const mostlyCut = wilson(cutCount, episodes.length)[0] > limits.truncated_fraction;
  return [
    cut && cut.share >= MANY
      ? finding('cut replies', mostlyCut ? 'fatal' : 'warning', cut.message)
      : finding('cut replies', 'ok', `${cutCount} of ${episodes.length} episodes end in one; ${longest}`),
    unparsed && unparsed.share >= MANY
      ? finding('parsing', unparsed.share === 1 ? 'fatal' : 'warning', unparsed.message)
      : finding('parsing', 'ok', `${unparsedCount} of ${episodes.length} episodes end in a reply that does not parse`),
  ];
}

function spread(config: RecipeConfig, { episodes, groups: [mixed, all] }: DryRun): Finding {
  const topic = 'reward spread';
  const found = `${mixed} of ${counted(all, 'group')} have an advantage`;
  if (mixed > 0) return finding(topic, 'ok', found);
  const { cause, text } = whyNoSignal(config, episodes);
  if (cause === 'replies') return finding(topic, 'fatal', `${found}, since nearly all replies are cut or do not parse`);
  // So few groups can be flat by chance, but not identical.
  return finding(topic, cause === 'identical' ? 'fatal' : 'warning', `${found}\n  ${text}`);
}

function agreement(config: RecipeConfig, gap: number | null, limit: number): Finding {
  const topic = 'sampler';
  if (gap === null) return finding(topic, 'warning', `sampler ${config.sampler.plugin} gave no log-probabilities to compare`);
  if (gap > limit) return finding(topic, 'fatal', disagreement(config, gap, limit));
  return finding(topic, 'ok', `its log-probabilities are within ${gap.toPrecision(2)} a token of the trainer's`);
}

function gradient({ grad_norm: norm, skipped_updates: skipped }: NonNullable<DryRun['metrics']>): Finding {
  const topic = 'gradient';
  if (skipped) return finding(topic, 'fatal', 'it is not finite\n  try full precision, or clamp the KL term');
  return finding(topic, norm ? 'ok' : 'warning', `its norm is ${norm?.toPrecision(3) ?? 0}`);
}

/** `untrained`: the stage goes on from one that has only had a dry run, so its replies are not those that the run will see. */
export function examineEpisodes(config: RecipeConfig, trial: DryRun, slots: Trainer['slots'], untrained?: string): Finding[] {
  const sampled = slots.objective.learnsFrom === 'rollouts';
  const limits: Limits = Object.assign({}, LIMITS, ...slots.guard.map((guard) => guard.limits));
  const { metrics } = trial;
  const rewarded = usesAdvantage(slots.objective);
  const ofPolicy = metrics && !rewarded ? [] : [...replies(config, trial, limits), ...(metrics ? [spread(config, trial)] : [])];
  const excuse = `this may mend itself: stage ${untrained} has not been trained here`;
  const excused = ofPolicy.map((each) => {
    return untrained && each.grade !== 'ok' ? finding(each.topic, 'warning', `${each.text}\n  ${excuse}`) : each;
  });
  const ofStep = metrics ? [...(sampled ? [agreement(config, metrics.logprob_gap, limits.logprob_gap)] : []), gradient(metrics)] : [];
  return [playing(config, trial), ...screens(config, trial), ...excused, ...ofStep];
}

const MOST_CHARACTERS = 6000;

/** A second turn where there is one, since it shows how history is written. */
export function sampleText(episodes: readonly Episode[], chat: ChatFormat): string | undefined {
  const episode = episodes.find(({ turns }) => turns.length > 1) ?? episodes.find(({ turns }) => turns.length > 0);
  if (!episode) return undefined;
  const index = Math.min(1, episode.turns.length - 1);
  const { prompt, reply } = episode.turns[index]!;
  const mask = `the loss is on the ${counted(reply.tokens.length, 'token')} within ⟦ ⟧, not on the ${prompt.tokens.length} before`;
  const [shown, replied] = [promptText(prompt, chat), reply.text].map((each) => withoutMiddle(each, MOST_CHARACTERS));
  const text = `${shown}⟦${replied}${reply.finish === 'end' ? '[end token]' : ''}⟧`;
  return `turn ${index + 1} of task ${episode.task.id}: ${mask}\n${text.replace(/^/gm, '  │ ')}`;
}
