// `episodes/`: a JSON Lines file for each step or evaluation, and each screenshot once, named by its hash. The oldest go when the folder
// reaches `run.keep_episodes_mb`.
import { existsSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import mean from 'lodash/mean.js';
import pick from 'lodash/pick.js';
import sortBy from 'lodash/sortBy.js';
import { namesIn } from '../../base/disk.js';
import { exactJsonLines, writeAtomically } from '../../base/files.js';
import { hiddenRecords } from '../../base/secrets.js';
import { readLines } from '../../base/versioned.js';
import type { ChatFormat, Image, Message, Prompt } from '../../model/chat/messages.js';
import { encodePng, fileOf } from '../../model/images/image.js';
import type { Action, Episode, Observation, Score, Turn, TurnAdvantage } from '../../plugin/domain.js';
import type { Advantages } from '../../train/advantages.js';
import type { EvaluationPoint } from '../../train/evaluation.js';
import { conditionOf, type Outcome } from '../../train/figures.js';
import { isScored } from '../../train/rewards.js';
import { chooseEpisodes, episodeKey } from './episode-choice.js';
import { EPISODES } from './layout.js';

const SCREENSHOTS = 'screenshots';

interface Entry {
  readonly bytes: number;
  readonly screenshots: readonly string[];
}

/** The screenshots that a file of episodes refers to, as paths under `episodes/`. */
export function screenshotsIn(file: string): string[] {
  const paths = /(?<="(?:screenshot|image)":")screenshots\/[\w%.~!*'()-]+\.(?:png|jpeg|webp)(?=")/g;
  return [...new Set(readFileSync(file, 'utf8').match(paths))];
}

/** Which files go first: 0, training steps; 1, periodic evaluations. Undefined for outcomes, and for evaluations before and after. */
function tierOf(name: string): 0 | 1 | undefined {
  if (/^step-\d+\.jsonl$/.test(name)) return 0;
  return /^eval-.*-step-\d+\.jsonl$/.test(name) ? 1 : undefined;
}

/** What `episodes/` holds. Its memory is bounded as the folder is. */
export class EpisodeLimit {
  private bytes = 0;
  /** Oldest first. */
  private readonly tiers = [new Map<string, Entry>(), new Map<string, Entry>()];
  private readonly screenshots = new Map<string, { readonly bytes: number; uses: number }>();

  /** Counts what an earlier process left, and removes the screenshots that nothing refers to. */
  constructor(private readonly dir: string) {
    const names = namesIn(dir).filter((name) => name.endsWith('.jsonl'));
    for (const name of sortBy(names, (each) => Number(/(\d+)\.jsonl$/.exec(each)?.[1] ?? 0)))
      this.add(name, screenshotsIn(join(dir, name)));
    for (const name of namesIn(join(dir, SCREENSHOTS))) if (!this.has(`${SCREENSHOTS}/${name}`)) rmSync(join(dir, SCREENSHOTS, name));
  }

  has(screenshot: string): boolean {
    return this.screenshots.has(screenshot);
  }

  /** Counts a file that has been written, with the distinct screenshots that it refers to. */
  add(name: string, referred: readonly string[]): void {
    const screenshots = referred.filter((path) => this.has(path) || existsSync(join(this.dir, path)));
    for (const path of screenshots) {
      if (!this.has(path)) this.screenshots.set(path, { bytes: this.count(path), uses: 0 });
      this.screenshots.get(path)!.uses++;
    }
    const [bytes, tier] = [this.count(name), tierOf(name)];
    if (tier !== undefined) this.tiers[tier]!.set(name, { bytes, screenshots });
  }

  /** Removes files until at most `most` bytes are left, or only those that always stay. True if it removed any. */
  shrinkTo(most: number): boolean {
    const before = this.bytes;
    for (const tier of this.tiers) {
      for (const [name, { bytes, screenshots }] of tier) {
        if (this.bytes <= most) break;
        tier.delete(name);
        this.remove(name, bytes);
        for (const path of screenshots) {
          const screenshot = this.screenshots.get(path)!;
          if (--screenshot.uses > 0) continue;
          this.screenshots.delete(path);
          this.remove(path, screenshot.bytes);
        }
      }
    }
    return this.bytes < before;
  }

  private count(path: string): number {
    const { size } = statSync(join(this.dir, path));
    this.bytes += size;
    return size;
  }

  private remove(path: string, bytes: number): void {
    rmSync(join(this.dir, path), { force: true });
    this.bytes -= bytes;
  }
}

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
  readonly reward?: number;
  /** Where turns have their own. With `token_advantages`, it is their mean. */
  readonly advantage?: number;
  readonly token_advantages?: readonly number[];
}

/** A line of a file of episodes. */
export interface EpisodeRecord extends Omit<Episode, 'id' | 'turns'> {
  /** The first release wrote none. */
  readonly id?: string;
  readonly reward: Score | null;
  /** Where all of its turns share one. */
  readonly advantage?: number;
  readonly turns: readonly TurnRecord[];
  /** A secret was hidden in what the agent saw or replied, so the episode cannot serve as a demonstration. */
  readonly redacted?: true;
}

function withoutSecrets(records: readonly EpisodeRecord[]): EpisodeRecord[] {
  // An agent makes the prompt anew for a demonstration.
  const content = ({ turns }: EpisodeRecord): string => JSON.stringify(turns.map((turn) => ({ ...turn, prompt: undefined })));
  return hiddenRecords(records).map((shown, index) => (content(shown) === content(records[index]!) ? shown : { ...shown, redacted: true }));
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

function advantageRecord(advantage: TurnAdvantage): Pick<TurnRecord, 'advantage' | 'token_advantages'> {
  return typeof advantage === 'number' ? { advantage } : { advantage: mean(advantage) || 0, token_advantages: advantage };
}

/** A step counts over the whole run. */
export function evaluationName(stage: string, when: EvaluationPoint): string {
  return `eval-${stage}-${typeof when === 'number' ? `step-${when}` : when}`;
}

/** The file in `episodes/` that holds the lines of this name. */
export function linesFile(name: string): string {
  return `${encodeURIComponent(name)}.jsonl`;
}

export class EpisodeStore {
  private readonly dir: string;
  readonly limit: EpisodeLimit;

  constructor(runDir: string) {
    this.dir = join(runDir, EPISODES);
    mkdirSync(this.dir, { recursive: true });
    this.limit = new EpisodeLimit(this.dir);
  }

  async write(name: string, episodes: readonly Episode[], chat: ChatFormat, advantages?: Advantages): Promise<void> {
    if (episodes.length === 0) return;
    const screenshots = episodes.flatMap((episode) => episode.turns.flatMap((turn) => imagesIn(turn.observation)));
    const byPath = new Map(screenshots.map((image) => [this.pathOf(image), image]));
    await Promise.all([...byPath].map(([path, image]) => this.store(path, image)));
    const records = episodes.map((episode): EpisodeRecord => {
      const advantage = advantages?.get(episode);
      return {
        ...pick(episode, 'id', 'task', 'group', 'rollout', 'corruptions', 'ending', 'verdict'),
        reward: isScored(episode) ? episode.score : null,
        advantage: typeof advantage === 'number' ? advantage : undefined,
        error: episode.error,
        turns: episode.turns.map((turn, index) => ({
          ...this.turnRecord(turn, episode.turns[index - 1], chat),
          ...(typeof advantage === 'object' && advantageRecord(advantage[index]!)),
        })),
      };
    });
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
  private turnRecord({ observation, prompt, reply, action, reward }: Turn, previous: Turn | undefined, chat: ChatFormat): TurnRecord {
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
      reward,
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
