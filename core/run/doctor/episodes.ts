// What a rehearsal's episodes and its gradient step show.
import logprobGap from '../../../schemas/guard/logprob_gap.schema.json' with { type: 'json' };
import truncation from '../../../schemas/guard/truncation.schema.json' with { type: 'json' };
import type { RecipeConfig } from '../../../schemas/options.js';
import { counted } from '../../base/format.js';
import type { ChatFormat } from '../../model/chat/messages.js';
import type { Episode } from '../../plugin/domain.js';
import { cutReplies, disagreement, MANY, unparsedReplies, whyNoSignal } from '../../train/diagnostics.js';
import { wilson } from '../../train/intervals.js';
import { isScored } from '../../train/rewards.js';
import { promptText } from '../folder/episodes.js';
import type { DryRun } from './dry-run.js';
import type { Finding } from './findings.js';

/** What a guard would have stopped wastes a run all the more where it is switched off. Its default limit then holds. */
const LIMITS = { cut: truncation.properties.share.default, gap: logprobGap.properties.limit.default };

function limitOf({ guard }: RecipeConfig, name: string, option: string): number | undefined {
  return (guard[name] as Record<string, number> | undefined)?.[option];
}

function playing(config: RecipeConfig, { episodes }: DryRun): Finding[] {
  const masked = episodes.filter((episode) => !isScored(episode));
  const successes = episodes.filter(isScored).filter(({ score }) => score.success).length;
  const played = `${counted(episodes.length, 'episode')} on env ${config.env.plugin}, of which ${successes} succeeded`;
  const findings: Finding[] = [
    masked[0]
      ? { topic: 'episodes', grade: 'warning', text: `${played} and ${masked.length} could not be scored\n  ${masked[0].error}` }
      : { topic: 'episodes', grade: 'ok', text: played },
  ];
  const screenshots = episodes.flatMap(({ turns }) => turns.flatMap(({ observation }) => observation.screenshot ?? []));
  if (!screenshots[0]) return findings;
  const distinct = new Set(screenshots.map(({ hash }) => hash)).size;
  const seen = `${counted(screenshots.length, 'screenshot')} of ${screenshots[0].width}×${screenshots[0].height}, ${distinct} distinct`;
  if (distinct === 1 && screenshots.length > episodes.length) {
    return [
      ...findings,
      { topic: 'screens', grade: 'warning', text: `${seen}\n  no task and no action changed the screen: is it frozen?` },
    ];
  }
  const blank = config.grpo.check_screens ? ', none blank' : '; grpo.check_screens is off, so blank ones are not caught';
  return [...findings, { topic: 'screens', grade: 'ok', text: seen + blank }];
}

function replies(config: RecipeConfig, { episodes, metrics }: DryRun): Finding[] {
  const purpose = metrics ? 'training' : 'evaluation';
  const [cut, unparsed] = [cutReplies(config, episodes, purpose), unparsedReplies(episodes, purpose)];
  const [cutCount, unparsedCount] = [cut, unparsed].map((bad) => Math.round((bad?.share ?? 0) * episodes.length)) as [number, number];
  const lengths = episodes.flatMap(({ turns }) => turns.map(({ reply }) => reply.tokens.length));
  const longest = `the longest has ${counted(Math.max(0, ...lengths), 'token')}`;
  const mostlyCut = wilson(cutCount, episodes.length)[0] > (limitOf(config, 'truncation', 'share') ?? LIMITS.cut);
  return [
    cut && cut.share >= MANY
      ? { topic: 'cut replies', grade: mostlyCut ? 'fatal' : 'warning', text: cut.message }
      : { topic: 'cut replies', grade: 'ok', text: `${cutCount} of ${episodes.length} episodes end in one; ${longest}` },
    unparsed && unparsed.share >= MANY
      ? { topic: 'parsing', grade: unparsed.share === 1 ? 'fatal' : 'warning', text: unparsed.message }
      : { topic: 'parsing', grade: 'ok', text: `${unparsedCount} of ${episodes.length} episodes end in a reply that does not parse` },
  ];
}

function spread(config: RecipeConfig, { episodes, groups: [mixed, all] }: DryRun): Finding {
  const topic = 'reward spread';
  const found = `${mixed} of ${counted(all, 'group')} have an advantage`;
  if (mixed > 0) return { topic, grade: 'ok', text: found };
  const { cause, text } = whyNoSignal(config, episodes);
  if (cause === 'replies') return { topic, grade: 'fatal', text: `${found}, since nearly all replies are cut or do not parse` };
  // So few groups can be flat by chance, but not identical.
  return { topic, grade: cause === 'identical' ? 'fatal' : 'warning', text: `${found}\n  ${text}` };
}

function agreement(config: RecipeConfig, gap: number | null): Finding {
  const topic = 'sampler';
  if (gap === null) return { topic, grade: 'warning', text: `sampler ${config.sampler.plugin} gave no log-probabilities to compare` };
  const limit = limitOf(config, 'logprob_gap', 'limit') ?? LIMITS.gap;
  if (gap > limit) return { topic, grade: 'fatal', text: disagreement(config, gap, limit) };
  return { topic, grade: 'ok', text: `its log-probabilities are within ${gap.toPrecision(2)} a token of the trainer's` };
}

function gradient({ grad_norm: norm, skipped_updates: skipped }: NonNullable<DryRun['metrics']>): Finding {
  const topic = 'gradient';
  if (skipped) return { topic, grade: 'fatal', text: 'it is not finite\n  try full precision, or clamp the KL term' };
  return { topic, grade: norm ? 'ok' : 'warning', text: `its norm is ${norm?.toPrecision(3) ?? 0}` };
}

/** `premature`: the stage goes on from one that has only been rehearsed, so its replies are not those that the run will see. */
export function examineEpisodes(config: RecipeConfig, rehearsal: DryRun, sampled: boolean, premature?: string): Finding[] {
  const { metrics } = rehearsal;
  const ofPolicy = [...(sampled || !metrics ? replies(config, rehearsal) : []), ...(sampled && metrics ? [spread(config, rehearsal)] : [])];
  const excused = ofPolicy.map((finding): Finding => {
    if (!premature || finding.grade === 'ok') return finding;
    return { ...finding, grade: 'warning', text: `${finding.text}\n  this may mend itself: stage ${premature} has not been trained here` };
  });
  const ofStep = metrics ? [...(sampled ? [agreement(config, metrics.logprob_gap)] : []), gradient(metrics)] : [];
  return [...playing(config, rehearsal), ...excused, ...ofStep];
}

const MOST_CHARACTERS = 6000;

function abridged(text: string): string {
  if (text.length <= MOST_CHARACTERS) return text;
  const half = MOST_CHARACTERS / 2;
  return `${text.slice(0, half)}\n[… ${text.length - MOST_CHARACTERS} characters …]\n${text.slice(-half)}`;
}

/** A second turn where there is one, since it shows how history is written. */
export function sampleText(episodes: readonly Episode[], chat: ChatFormat): string | undefined {
  const episode = episodes.find(({ turns }) => turns.length > 1) ?? episodes.find(({ turns }) => turns.length > 0);
  if (!episode) return undefined;
  const index = Math.min(1, episode.turns.length - 1);
  const { prompt, reply } = episode.turns[index]!;
  const mask = `the loss is on the ${counted(reply.tokens.length, 'token')} within ⟦ ⟧, not on the ${prompt.tokens.length} before`;
  const text = `${abridged(promptText(prompt, chat))}⟦${abridged(reply.text)}${reply.finish === 'end' ? '[end token]' : ''}⟧`;
  return `turn ${index + 1} of task ${episode.task.id}: ${mask}\n${text.replace(/^/gm, '  │ ')}`;
}
