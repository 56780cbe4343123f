// Chooses the episodes and screenshots that a report holds, within a fixed size, and counts those that it does not.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import compact from 'lodash/compact.js';
import countBy from 'lodash/countBy.js';
import sortBy from 'lodash/sortBy.js';
import uniq from 'lodash/uniq.js';
import { namesIn } from '../../base/disk.js';
import { counted } from '../../base/format.js';
import { hiddenRecords } from '../../base/secrets.js';
import { readLines } from '../../base/versioned.js';
import type { EvaluationPoint } from '../../train/evaluation.js';
import { conditionOf, type Evaluation, type Outcome } from '../../train/figures.js';
import { chooseEpisodes, episodeKey, type Candidate } from '../folder/episode-choice.js';
import type { EpisodeRecord } from '../folder/episodes.js';
import { EPISODES } from '../folder/layout.js';
import type { MetricsLine } from '../folder/metrics.js';
import type { StageSummary } from '../folder/summary.js';
import { evaluationLines, isDemonstrated, type RunView } from './read.js';
import { figure, shownEpisode, type ShownEpisode } from './shown-episode.js';

/** A larger screenshot is scaled down, and compressed with loss. */
const SMALL_BYTES = 30_000;
const LONGEST_SIDE = 800;

/** A screenshot as a data URL. Undefined for a path that is none of ours, and for a file that is missing or damaged. */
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

/** How a task went in one evaluation or step. `episode` is absent if only its outcome was kept. */
export interface Side {
  readonly label: string;
  readonly result: 'succeeded' | 'failed' | 'masked' | 'demonstrated';
  readonly note: string;
  readonly episode?: ShownEpisode;
}

/** One task, with the episodes that stand side by side. */
export interface Scene {
  readonly title: string;
  /** The filters that it passes. */
  readonly kinds: readonly string[];
  readonly sides: readonly Side[];
}

export interface Collection {
  readonly title: string;
  /** How many of its episodes are here, and where the others are. */
  readonly extent: string;
  /** Each filter, with the number of episodes that pass it, whether kept or not. */
  readonly filters: readonly (readonly [kind: string, total: number])[];
  readonly scenes: readonly Scene[];
}

export interface ViewerData {
  readonly collections: readonly Collection[];
  /** Data URLs. */
  readonly pictures: Readonly<Record<string, string>>;
}

/** Data URLs by path. One that is kept between reports of a run spares encoding them again. */
export type PictureCache = Map<string, string>;

/** Characters of episodes and pictures in a report, and the most scenes of one collection. */
const BUDGET = 16e6;
const MOST_SCENES = 1000;

/** Filters by outcome, in the order in which scenes are listed. */
const OUTCOMES = ['lost', 'failed', 'masked', 'gained', 'succeeded'];

type Ranked = Scene & Candidate & { readonly reward: number | null };

interface Source {
  readonly run: RunView;
  readonly title: string;
  /** With those of which no episode was kept. */
  readonly scenes: readonly Ranked[];
  readonly played: number;
  /** The setting that limits what is kept. */
  readonly limit: string;
}

type Known = Pick<Outcome, 'task' | 'template' | 'rollout' | 'corruptions' | 'ending' | 'success' | 'reward'>;

function knownOf({ task, rollout, corruptions, ending, reward }: EpisodeRecord): Known {
  const { success = null, value = null } = reward ?? {};
  return { task: task.id, template: task.template, rollout, corruptions, ending, success, reward: value };
}

function sideOf(label: string, { ending, success, reward }: Known, episode: ShownEpisode | undefined): Side {
  if (success === null) return { label, result: 'masked', note: `${ending}, masked`, episode };
  return { label, result: success ? 'succeeded' : 'failed', note: `${ending}, reward ${figure(reward!)}`, episode };
}

function sceneOf(known: Known, sides: readonly Side[]): Ranked {
  const { task, template, rollout, reward } = known;
  const [condition, was, is] = [conditionOf(known), sides.at(-2), sides.at(-1)!];
  const failed = is.result === 'failed' || is.result === 'masked';
  const outcomes = [
    failed ? 'failed' : is.result === 'succeeded' && 'succeeded',
    is.result === 'masked' && 'masked',
    was?.result === 'succeeded' && is.result === 'failed' && 'lost',
    was?.result === 'failed' && is.result === 'succeeded' && 'gained',
  ];
  return {
    title: `${condition ? `${condition}: ` : ''}${task}${rollout > 0 ? ` #${rollout + 1}` : ''}`,
    kinds: compact([...outcomes, condition && `corruption: ${condition}`, `template: ${template}`]),
    sides,
    template,
    condition,
    failed,
    reward,
    earlier: was?.episode && (was.result === 'succeeded' ? 'succeeded' : 'failed'),
  };
}

type Labelled = readonly [label: string, when: EvaluationPoint];

/** The last of `compared` says which episodes there are, and an earlier one stands beside it. */
function evaluationScenes(run: RunView, stage: StageSummary, compared: readonly Labelled[]): Source['scenes'] {
  const config = run.stages.get(stage.name);
  const evaluations = compared.map(([label, when]) => {
    const records = hiddenRecords(evaluationLines<EpisodeRecord>(run, stage, when, ''));
    const known = [...evaluationLines<Outcome>(run, stage, when, '.outcomes'), ...records.map(knownOf)];
    const shown = new Map(records.map((each) => [episodeKey(each.task.id, each), shownEpisode(each, config, false)]));
    return { label, shown, all: new Map(known.map((each) => [episodeKey(each.task, each), each])) };
  });
  return [...evaluations.at(-1)!.all].map(([key, known]) => {
    const sides = evaluations.flatMap(({ label, shown, all }) => (all.has(key) ? [sideOf(label, all.get(key)!, shown.get(key))] : []));
    return sceneOf(known, sides);
  });
}

function evaluationSources(run: RunView, stage: StageSummary): Omit<Source, 'run'>[] {
  const { before, after, gain, periodic } = stage.eval;
  const source = (title: string, { episodes: played }: Evaluation, ...compared: Labelled[]): Omit<Source, 'run'> => {
    return { title, played, scenes: evaluationScenes(run, stage, compared), limit: 'run.keep_eval_episodes' };
  };
  const origin = before?.measured_in;
  const first: Labelled = [origin === undefined ? 'Before training' : `At the start of stage ${origin}`, 'before'];
  const atStep = ({ step }: { step: number }): Labelled => [`After step ${step}`, step];
  const [test, validation] = (['test', 'validation'] as const).map((split) => periodic.findLast((each) => each.split === split));
  const [latest, last] = after ? [after, ['After training', 'after'] as const] : [test, test && atStep(test)];
  // A run gives no gain where the two were not measured alike.
  const isPaired = before && latest && (after ? gain !== null : before.protocol === latest.protocol);
  return compact([
    latest && last && source('test tasks', latest, ...(isPaired ? [first] : []), last),
    before && !isPaired && source('test tasks, before training', before, first),
    validation && source('validation tasks', validation, atStep(validation)),
  ]);
}

function stepSource(run: RunView, { step, stage, episodes: played }: MetricsLine): Omit<Source, 'run'> {
  const isShown = isDemonstrated(run, stage);
  const scenes = hiddenRecords(readLines<EpisodeRecord>(join(run.dir, EPISODES, `step-${step}.jsonl`))).map((record) => {
    const side = sideOf(`Step ${step}`, knownOf(record), shownEpisode(record, run.stages.get(stage), isShown));
    return sceneOf(knownOf(record), [isShown ? { ...side, result: 'demonstrated', note: 'a demonstration' } : side]);
  });
  const title = `${isShown ? 'demonstrations of' : 'training'} step ${step}`;
  return { title, scenes, played: Math.max(played, scenes.length), limit: 'run.keep_train_episodes' };
}

function sourcesOf(run: RunView): Source[] {
  const kept = new Set(namesIn(join(run.dir, EPISODES)));
  return run.summary.stages.toReversed().flatMap((stage) => {
    const steps = run.metrics.filter((line) => line.stage === stage.name && kept.has(`step-${line.step}.jsonl`));
    const training = uniq([...steps.slice(-1), ...steps.slice(0, 1)]).map((line) => stepSource(run, line));
    const prefix = run.stages.size > 1 ? `${stage.name}: ` : '';
    return [...evaluationSources(run, stage), ...training].map((source) => ({ ...source, run, title: prefix + source.title }));
  });
}

function isKept({ sides }: Scene): boolean {
  return sides.at(-1)!.episode !== undefined;
}

function collectionOf({ title, scenes, played, limit }: Source, taken: ReadonlySet<Scene>): Collection {
  const [here, kept] = [scenes.filter((scene) => taken.has(scene)), scenes.filter(isKept).length];
  const totals = countBy(scenes.flatMap(({ kinds }) => kinds));
  const shownKinds = new Set(here.flatMap(({ kinds }) => kinds));
  const missing = (field: string): string | false => {
    const count = Object.keys(totals).filter((kind) => kind.startsWith(`${field}: `) && !shownKinds.has(kind)).length;
    return count > 0 && `No episode is here of ${counted(count, field)}.`;
  };
  const failures = scenes.length === played && totals['failed'];
  const share = failures ? `, with ${here.filter(({ failed }) => failed).length} of ${counted(failures, 'failure')}` : '';
  const extent = [
    `Here: ${here.length.toLocaleString('en-US')} of ${counted(played, 'episode')}${share}.`,
    kept > here.length && `Only in episodes/, for want of room: ${(kept - here.length).toLocaleString('en-US')}.`,
    played > kept && `Not kept: ${(played - kept).toLocaleString('en-US')}; ${limit} sets how many are.`,
    missing('template'),
    missing('corruption'),
  ];
  const rank = (kind: string): number => (OUTCOMES.includes(kind) ? OUTCOMES.indexOf(kind) : OUTCOMES.length);
  const isEvaluation = limit === 'run.keep_eval_episodes';
  // A step's episodes stay in their groups.
  const listed = isEvaluation ? sortBy(here, ({ kinds }) => Math.min(...kinds.map(rank)), 'reward') : here;
  return {
    title,
    extent: extent.filter(Boolean).join(' '),
    filters: sortBy(Object.entries(totals), [([kind]) => rank(kind), 0]),
    scenes: listed.map(({ title: name, kinds, sides }) => ({ title: name, kinds, sides })),
  };
}

/** Takes a scene from each collection in turn until the budget is spent. `cache` is left with the pictures that were used. */
export async function viewerData(runs: readonly RunView[], cache: PictureCache): Promise<ViewerData> {
  const sources = runs.flatMap(sourcesOf).map((source) => {
    const kept = source.scenes.filter(isKept);
    const title = runs.length > 1 ? `${source.run.label}, ${source.title}` : source.title;
    return { ...source, title, wanted: chooseEpisodes(kept, MOST_SCENES).map((index) => kept[index]!) };
  });
  const [pictures, taken] = [new Map<string, string>(), new Set<Scene>()];
  let size = 0;
  for (let index = 0; size < BUDGET && sources.some(({ wanted }) => index < wanted.length); index++) {
    for (const { run, wanted } of sources) {
      const scene = wanted[index];
      if (!scene || size >= BUDGET) continue;
      taken.add(scene);
      size += JSON.stringify(scene).length;
      for (const { screenshot: path } of scene.sides.flatMap(({ episode }) => episode?.turns ?? [])) {
        const picture = path === undefined || pictures.has(path) ? undefined : (cache.get(path) ?? (await pictureAt(run.dir, path)));
        if (picture) pictures.set(path!, picture);
        size += picture?.length ?? 0;
      }
    }
  }
  cache.clear();
  for (const [path, picture] of pictures) cache.set(path, picture);
  return { collections: sources.map((source) => collectionOf(source, taken)), pictures: Object.fromEntries(pictures) };
}
