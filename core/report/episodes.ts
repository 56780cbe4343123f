// Chooses the episodes that a report holds, within a fixed size.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import sortBy from 'lodash/sortBy.js';
import { namesIn } from '../run/disk.js';
import { evaluationName, type EpisodeRecord } from '../run/episodes.js';
import { EPISODES } from '../run/folder.js';
import { readLines } from '../run/metrics-file.js';
import { conditionOf } from '../train/figures.js';
import type { RunView } from './read.js';

/** A turn's `screenshot` is a key of `pictures`. */
export type ShownEpisode = Omit<EpisodeRecord, 'task'> & { readonly label: string };

/** One task, with the episodes that stand side by side. */
export interface Scene {
  readonly title: string;
  readonly episodes: readonly ShownEpisode[];
}

export interface Collection {
  readonly title: string;
  readonly scenes: readonly Scene[];
  /** Scenes that there was no room for. */
  readonly omitted: number;
}

export interface ViewerData {
  readonly collections: readonly Collection[];
  /** Data URLs. */
  readonly pictures: Readonly<Record<string, string>>;
}

/** Characters of episodes and pictures in a report. */
const BUDGET = 16e6;
const PROMPT_CHARACTERS = 3000;
/** A larger screenshot is scaled down, and compressed with loss. */
const SMALL_BYTES = 30_000;
const LONGEST_SIDE = 800;

/** Data URLs by path. One that is kept between reports of a run spares encoding them again. */
export type PictureCache = Map<string, string>;

/** Undefined for a path that is none of ours, and for a file that is gone or spoilt. */
async function pictureAt(dir: string, path: string): Promise<string | undefined> {
  const format = /^screenshots\/[\w%-]+\.(png|jpeg|webp)$/.exec(path)?.[1];
  if (!format) return undefined;
  try {
    const bytes = readFileSync(join(dir, EPISODES, path));
    if (bytes.length <= SMALL_BYTES) return `data:image/${format};base64,${bytes.toString('base64')}`;
    const { default: sharp } = await import('sharp');
    const scaled = sharp(bytes).resize(LONGEST_SIDE, LONGEST_SIDE, { fit: 'inside', withoutEnlargement: true });
    return `data:image/webp;base64,${(await scaled.webp({ quality: 70, effort: 2 }).toBuffer()).toString('base64')}`;
  } catch {
    return undefined;
  }
}

function shownAs(label: string, { task: _task, turns, ...rest }: EpisodeRecord): ShownEpisode {
  const half = PROMPT_CHARACTERS / 2;
  const abridged = (text: string): string => (text.length > PROMPT_CHARACTERS ? `${text.slice(0, half)}\n[…]\n${text.slice(-half)}` : text);
  return { ...rest, label, turns: turns.map((turn) => ({ ...turn, prompt: abridged(turn.prompt) })) };
}

function titleOf(episode: EpisodeRecord): string {
  const condition = conditionOf(episode);
  return `${condition ? `${condition}: ` : ''}${episode.task.id}${episode.rollout > 0 ? ` #${episode.rollout + 1}` : ''}`;
}

/** `files` pairs a label with the name of a file of episodes. Episodes of one task, condition and rollout stand together. */
function scenesOf(dir: string, files: readonly (readonly [string, string])[]): Scene[] {
  const scenes = new Map<string, Scene & { episodes: ShownEpisode[] }>();
  for (const [label, name] of files) {
    for (const episode of readLines<EpisodeRecord>(join(dir, EPISODES, `${encodeURIComponent(name)}.jsonl`))) {
      const key = `${episode.group} ${titleOf(episode)}`;
      if (!scenes.has(key)) scenes.set(key, { title: titleOf(episode), episodes: [] });
      scenes.get(key)!.episodes.push(shownAs(label, episode));
    }
  }
  // Tasks on which training made a difference come first.
  return sortBy([...scenes.values()], ({ episodes: [before, after] }) => !(after?.reward?.success && !before!.reward?.success));
}

function collectionsOf({ dir, summary, metrics }: RunView): { title: string; scenes: Scene[] }[] {
  const kept = new Set(namesIn(join(dir, EPISODES)));
  return summary.stages.toReversed().flatMap(({ name, eval: { after, periodic } }) => {
    const prefix = summary.stages.length > 1 ? `${name}: ` : '';
    const step = periodic.at(-1)?.step;
    const latest = after || step === undefined ? 'after' : step;
    const tests = [
      ['Before training', evaluationName(name, 'before')],
      [latest === 'after' ? 'After training' : `After step ${latest}`, evaluationName(name, latest)],
    ] as const;
    const steps = metrics.filter((line) => line.stage === name && kept.has(`step-${line.step}.jsonl`)).map((line) => line.step);
    const training = [...new Set([...steps.slice(-1), ...steps.slice(0, 1)])].map((each) => {
      return { title: `${prefix}training step ${each}`, scenes: scenesOf(dir, [[`Step ${each}`, `step-${each}`]]) };
    });
    return [{ title: `${prefix}test tasks`, scenes: scenesOf(dir, tests) }, ...training];
  });
}

/** Takes a scene from each collection in turn until the budget is spent. `cache` is left with the pictures that were used. */
export async function viewerData(runs: readonly RunView[], cache: PictureCache): Promise<ViewerData> {
  const sources = runs.flatMap((run) => collectionsOf(run).map((collection) => ({ ...collection, run, taken: [] as Scene[] })));
  const pictures = new Map<string, string>();
  let size = 0;
  for (let index = 0; size < BUDGET && sources.some(({ scenes }) => index < scenes.length); index++) {
    for (const { run, scenes, taken } of sources) {
      const scene = scenes[index];
      if (!scene || size >= BUDGET) continue;
      taken.push(scene);
      size += JSON.stringify(scene).length;
      for (const { screenshot: path } of scene.episodes.flatMap(({ turns }) => turns)) {
        const picture = path === undefined || pictures.has(path) ? undefined : (cache.get(path) ?? (await pictureAt(run.dir, path)));
        if (picture) pictures.set(path!, picture);
        size += picture?.length ?? 0;
      }
    }
  }
  cache.clear();
  for (const [path, picture] of pictures) cache.set(path, picture);
  const collections = sources.filter(({ taken }) => taken.length > 0).map(({ run, title, scenes, taken }) => {
    return { title: runs.length > 1 ? `${run.label}, ${title}` : title, scenes: taken, omitted: scenes.length - taken.length };
  });
  return { collections, pictures: Object.fromEntries(pictures) };
}
