// What stands side by side in a report: the settings, each with its runs and its colour, and the stages of different runs.
import compact from 'lodash/compact.js';
import groupBy from 'lodash/groupBy.js';
import uniq from 'lodash/uniq.js';
import type { Evaluation } from '../../train/figures.js';
import { settingOf, type PointRecord } from '../sweep/results.js';
import type { RunView } from './read.js';

/** One run, or the points of a sweep that differ only in their seed and were measured alike. */
export interface Setting {
  readonly label: string;
  readonly colour: string;
  /** Those that have begun. */
  readonly runs: readonly RunView[];
  /** Empty outside a sweep. */
  readonly points: readonly PointRecord[];
}

/** Okabe and Ito's colours, which the colour-blind can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'];
const GOLDEN_ANGLE = 137.508;

function colourOf(index: number): string {
  return COLOURS[index] ?? `hsl(${((index * GOLDEN_ANGLE + 165) % 360).toFixed(1)} 55% ${index % 2 === 0 ? 45 : 62}%)`;
}

function settingsOfSweep(runs: readonly RunView[], prefix: string): Omit<Setting, 'colour'>[] {
  const runOf = (point: PointRecord): RunView | undefined => runs.find(({ sweep }) => sweep!.point === point);
  const bySetting = groupBy(runs[0]!.sweep!.points, (point) => prefix + (settingOf(point).join(' ') || 'all seeds'));
  return Object.entries(bySetting).flatMap(([label, all]) => {
    const protocolOf = (point: PointRecord): string | undefined => {
      const { before, after } = runOf(point)?.summary.eval ?? {};
      const latest = after ?? before;
      return latest ? `protocol ${latest.protocol}` : undefined;
    };
    const [first] = all.flatMap((point) => protocolOf(point) ?? []);
    const parts = Object.values(groupBy(all, (point) => protocolOf(point) ?? first));
    return parts.map((points, index) => {
      return { label: parts.length > 1 ? `${label} (${index + 1})` : label, points, runs: points.flatMap((point) => runOf(point) ?? []) };
    });
  });
}

export function settingsOf(runs: readonly RunView[]): Setting[] {
  const sources = Object.values(groupBy(runs, ({ dir, sweep }) => sweep?.dir ?? dir));
  const settings = sources.flatMap((source, index) => {
    const { sweep, label } = source[0]!;
    return sweep ? settingsOfSweep(source, sources.length > 1 ? `sweep ${index + 1}: ` : '') : [{ label, runs: source, points: [] }];
  });
  return settings.map((setting, index) => ({ ...setting, colour: colourOf(index) }));
}

type Measured = Pick<Evaluation, 'protocol'>;
export type ProtocolNames = (measured: Measured) => string | undefined;

/** Gives each of these evaluations' protocols a name, if there are several. */
export function protocolNames(evaluations: readonly Measured[]): ProtocolNames {
  const protocols = uniq(evaluations.map(({ protocol }) => protocol));
  const known = compact(protocols);
  return ({ protocol }) => {
    if (protocols.length < 2) return undefined;
    return protocol === undefined ? 'protocol not recorded' : `protocol ${known.indexOf(protocol) + 1}`;
  };
}

/** Stages of several runs that are compared. */
export interface AlignedStage {
  readonly title: string;
  /** Undefined for a run that has no such stage. */
  nameIn(run: RunView): string | undefined;
}

/** Stages of one name go together, and so do the last ones, whose results are the runs', if none has a namesake. */
export function alignedStages(runs: readonly RunView[]): AlignedStage[] {
  const lastOf = ({ stages }: RunView): string => [...stages.keys()].at(-1)!;
  const lasts = uniq(runs.map(lastOf));
  const areApart = lasts.length > 1 && runs.every((run) => lasts.every((name) => name === lastOf(run) || !run.stages.has(name)));
  const names = uniq(runs.flatMap(({ stages }) => [...stages.keys()])).filter((name) => !areApart || !lasts.includes(name));
  const named = names.map((name): AlignedStage => ({ title: name, nameIn: ({ stages }) => (stages.has(name) ? name : undefined) }));
  return areApart ? [...named, { title: lasts.join(' / '), nameIn: lastOf }] : named;
}

/** The first run of each setting, under the setting's name. */
export function representatives(settings: readonly Setting[]): RunView[] {
  return settings.flatMap(({ label, runs: [run] }) => (run ? [{ ...run, label }] : []));
}
