import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { encodePng, fileOf } from '../chat/image.js';
import type { ChatFormat, Image, Message, Prompt } from '../chat/types.js';
import { conditionOf, type Outcome } from '../train/figures.js';
import type { Moment } from '../train/loop.js';
import { isScored } from '../train/scoring.js';
import type { Action, Episode, Observation, Score, Turn } from '../train/types.js';
import { exactJsonLines, writeAtomically } from '../files.js';
import { hiddenRecords } from '../passwords.js';
import { chooseEpisodes, episodeKey } from './episode-choice.js';
import { EpisodeLimit, SCREENSHOTS } from './episode-limit.js';
import { EPISODES } from './folder.js';
import { readLines } from './metrics-file.js';

interface TurnRecord {
  readonly instruction: string;
  /** A path under `episodes/`. */
  readonly screenshot?: string;
  readonly [shown: string]: unknown;
  readonly prompt: string;
  readonly prompt_tokens: number;
  readonly reply: string;
  readonly reply_tokens: number;
  readonly finish: Turn['reply']['finish'];
  readonly action: Action | null;
}

/** A line of a file of episodes. */
export interface EpisodeRecord extends Omit<Episode, 'turns'> {
  readonly reward: Score | null;
  readonly advantage?: number;
  readonly turns: readonly TurnRecord[];
  /** A secret was hidden in what the agent saw or replied, so the episode cannot be taught. */
  readonly redacted?: true;
}

function withoutSecrets(records: readonly EpisodeRecord[]): EpisodeRecord[] {
  // An agent makes the prompt anew for a demonstration.
  const taught = ({ turns }: EpisodeRecord): string => JSON.stringify(turns.map((turn) => ({ ...turn, prompt: undefined })));
  return hiddenRecords(records).map((shown, index) => (taught(shown) === taught(records[index]!) ? shown : { ...shown, redacted: true }));
}

/** The prompt as the model saw it, with each image's run of placeholders shortened. */
export function promptText({ tokens, images }: Prompt, chat: ChatFormat): string {
  let text = '';
  let from = 0;
  for (const { start, length } of images) {
    text += `${chat.decode(tokens.slice(from, start))}[image: ${length} tokens]`;
    from = start + length;
  }
  return text + chat.decode(tokens.slice(from));
}

function imagesIn({ screenshot, messages = [] }: Observation): Image[] {
  const parts = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  return [...(screenshot ? [screenshot] : []), ...parts.flatMap((part) => (part.type === 'image' ? part.image : []))];
}

/** A numbered moment counts over the whole run. */
export function evaluationName(stage: string, moment: Moment): string {
  return `eval-${stage}-${typeof moment === 'number' ? `step-${moment}` : moment}`;
}

/** The file in `episodes/` that holds the lines of this name. */
export function linesFile(name: string): string {
  return `${encodeURIComponent(name)}.jsonl`;
}

/** `episodes/`: a JSON Lines file per step or evaluation, and each screenshot once, named by its hash. */
export class EpisodeStore {
  private readonly dir: string;
  readonly limit: EpisodeLimit;

  constructor(runDir: string) {
    this.dir = join(runDir, EPISODES);
    mkdirSync(this.dir, { recursive: true });
    this.limit = new EpisodeLimit(this.dir);
  }

  async write(name: string, episodes: readonly Episode[], chat: ChatFormat, advantages?: ReadonlyMap<Episode, number>): Promise<void> {
    if (episodes.length === 0) return;
    const screenshots = episodes.flatMap((episode) => episode.turns.flatMap((turn) => imagesIn(turn.observation)));
    const byPath = new Map(screenshots.map((image) => [this.pathOf(image), image]));
    await Promise.all([...byPath].map(([path, image]) => this.store(path, image)));
    const records = episodes.map((episode): EpisodeRecord => ({
      task: episode.task,
      group: episode.group,
      rollout: episode.rollout,
      corruptions: episode.corruptions,
      ending: episode.ending,
      verdict: episode.verdict,
      reward: isScored(episode) ? episode.score : null,
      advantage: advantages?.get(episode),
      error: episode.error,
      turns: episode.turns.map((turn, index) => this.turnRecord(turn, episode.turns[index - 1], chat)),
    }));
    this.writeLines(name, withoutSecrets(records), [...byPath.keys()]);
  }

  /** Keeps `most` of them, in their order. `before` names the evaluation that this one is compared with. */
  writeEvaluation(name: string, episodes: readonly Episode[], most: number | null, chat: ChatFormat, before?: string): Promise<void> {
    if (most === null || most >= episodes.length) return this.write(name, episodes, chat);
    const kept = before === undefined ? [] : readLines<EpisodeRecord>(join(this.dir, linesFile(before)));
    const earlier = new Map(kept.map((each) => [episodeKey(each.task.id, each), each.reward?.success ? 'succeeded' : 'failed'] as const));
    const candidates = episodes.map((episode) => ({
      template: episode.task.template,
      condition: conditionOf(episode),
      failed: !(isScored(episode) && episode.score.success),
      earlier: earlier.get(episodeKey(episode.task.id, episode)),
    }));
    const chosen = new Set(chooseEpisodes(candidates, most));
    return this.write(name, episodes.filter((_, index) => chosen.has(index)), chat);
  }

  /** Writes them as they are: outcomes are paired and counted by what they say. */
  writeLines(name: string, records: readonly object[], screenshots: readonly string[] = []): void {
    const lines = exactJsonLines(records.map((record) => ({ format: 1, ...record })));
    const file = linesFile(name);
    writeAtomically(join(this.dir, file), lines);
    this.limit.add(file, screenshots);
  }

  /** Those of an evaluation. Undefined if its file is gone. */
  outcomes(name: string): Outcome[] | undefined {
    const outcomes = readLines<Outcome>(join(this.dir, linesFile(`${name}.outcomes`)));
    return outcomes.length > 0 ? outcomes : undefined;
  }

  /** It holds the whole observation, so that env `demonstrations` can show it again. Messages and tools are written when they change. */
  private turnRecord({ observation, prompt, reply, action }: Turn, previous: Turn | undefined, chat: ChatFormat): TurnRecord {
    const changed = <T>(part: (of: Observation) => T): T | undefined =>
      isDeepStrictEqual(part(observation), previous && part(previous.observation)) ? undefined : part(observation);
    return {
      instruction: observation.instruction,
      screenshot: observation.screenshot && this.pathOf(observation.screenshot),
      text: observation.text,
      elements: observation.elements,
      messages: changed(({ messages }) => messages?.map((message) => this.messageRecord(message))),
      tools: changed(({ tools }) => tools),
      results: observation.results,
      prompt: promptText(prompt, chat),
      prompt_tokens: prompt.tokens.length,
      reply: reply.text,
      reply_tokens: reply.tokens.length,
      finish: reply.finish,
      action: action ?? null,
    };
  }

  private messageRecord({ content, ...rest }: Message): object {
    const fields = { ...rest, tokens: undefined };
    if (typeof content === 'string') return { ...fields, content };
    return { ...fields, content: content.map((part) => (part.type === 'image' ? { ...part, image: this.pathOf(part.image) } : part)) };
  }

  private pathOf(image: Image): string {
    return `${SCREENSHOTS}/${encodeURIComponent(image.hash)}.${fileOf(image)?.format ?? 'png'}`;
  }

  private async store(path: string, image: Image): Promise<void> {
    if (this.limit.has(path)) return;
    mkdirSync(join(this.dir, SCREENSHOTS), { recursive: true });
    writeAtomically(join(this.dir, path), fileOf(image)?.bytes ?? (await encodePng(image)));
  }
}
