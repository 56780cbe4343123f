// The section "Result": cards with the headline, or the latest figures of a run that has none yet; a row for each stage and run; and what
// the figures are and are not of.
import get from 'lodash/get.js';
import uniq from 'lodash/uniq.js';
import uniqBy from 'lodash/uniqBy.js';
import { counted } from '../../base/format.js';
import { namedFigures } from '../../base/json.js';
import type { Evaluation, Gain } from '../../train/figures.js';
import type { StageSummary } from '../folder/summary.js';
import { directionOf, SUCCESS, writer, type Estimate, type Measure, type Writer } from '../measures.js';
import { intervalPlot } from './charts.js';
import { protocolNames, type Setting } from './comparison.js';
import {
  BEFORE_COLOUR, evaluationsIn, figureCells, figureHeadings, measuresOf, plotCell, plotHeading, plotScale, smallPrint, valuesIn, type Row,
} from './figure-columns.js';
import { folded, html, section, tableOf, type Content, type Html } from './html.js';
import { isDemonstrated, type RunView } from './read.js';
import { meansTable, pointsTable } from './sweep.js';

/** What the paper gives before and after, where it gives both. */
function published({ config }: RunView, { field }: Measure): { before: number; after: number } | undefined {
  const [before, after] = ['before', 'after'].map((when): unknown => get(config.paper?.reports, [field, when]));
  return typeof before === 'number' && typeof after === 'number' ? { before, after } : undefined;
}

function card(label: string, figure: string, intervals: readonly string[], notes: readonly (string | false)[]): Html {
  return html`<div class="card"><p class="caption">${label}</p><p><b>${figure}</b></p>
    ${intervals.map((text) => html`<p class="interval">${text}</p>`)}<p class="note">${notes.filter(Boolean).join('; ')}</p></div>`;
}

function estimateCard(label: string, estimate: Estimate | undefined, write: Writer, notes: (string | false)[]): Html {
  const intervals = Object.entries({ tasks: estimate?.interval, templates: estimate?.templateInterval });
  const texts = intervals.flatMap(([unit, interval]) => (interval ? `${write.interval(interval)} over ${unit}` : []));
  return card(label, estimate ? write.value(estimate.value) : 'none scored', texts, notes);
}

function rateCard(measure: Measure, when: string, evaluation: Evaluation): Html {
  const { episodes, masked, split, measured_in: origin } = evaluation;
  return estimateCard(`${measure.title} ${when}`, measure.estimate(evaluation), writer(measure), [
    counted(episodes, `${split} episode`),
    masked > 0 && !measure.isCost && `${masked} masked, counted ${measure === SUCCESS ? 'as failed' : 'at the lowest reward'}`,
    origin !== undefined && `from the start of stage ${origin}`,
  ]);
}

function gainCard(measure: Measure, gain: Gain): Html {
  const estimate = measure.estimate(gain);
  const { interval = null, templateInterval = null } = estimate ?? {};
  const doubt = templateInterval && directionOf(templateInterval) !== directionOf(interval) && 'within noise for new templates';
  return estimateCard(measure.gainTitle, estimate, writer(measure, true), [
    measure === SUCCESS && `${gain.gained} gained, ${gain.lost} lost`,
    gain.masked > 0 && `${counted(gain.masked, 'pair')} with a masked episode`,
    directionOf(interval) === '' ? 'within noise' : (doubt ?? false),
  ]);
}

function trainingCard(run: RunView, measure: Measure): Content {
  const line = run.metrics.at(-1);
  if (!line) return undefined;
  const notes = [counted(line.episodes, 'training episode'), run.stages.size > 1 && `stage ${line.stage}`];
  if (isDemonstrated(run, line.stage)) return line.loss !== null && card(`Loss in step ${line.step}`, line.loss.toPrecision(3), [], notes);
  const value = line[measure.field === 'mean_reward' ? 'reward_mean' : measure.field];
  return typeof value === 'number' && card(`${measure.title} in step ${line.step}`, writer(measure).value(value), [], notes);
}

/** The last stage that has evaluated. */
function latestEvaluated({ summary }: RunView): StageSummary | undefined {
  return summary.stages.findLast((stage) => evaluationsIn(stage.eval).length > 0);
}

function cards(run: RunView, measure: Measure): Content {
  const stage = latestEvaluated(run);
  const { before, after, gain, periodic = [] } = stage?.eval ?? {};
  const [latest, paper, { value }] = [periodic.at(-1), published(run, measure), writer(measure)];
  const own = [
    before && rateCard(measure, 'before', before),
    after ? rateCard(measure, 'after', after) : latest && rateCard(measure, `after step ${latest.step}`, latest),
    gain && gainCard(measure, gain),
    (run.status !== 'completed' || !after) && trainingCard(run, measure),
  ].filter(Boolean);
  const theirs = paper && card('The paper', `${value(paper.before)} → ${value(paper.after)}`, [], ['on its own model and tasks']);
  return html`<div class="cards">${own}${theirs}</div>`;
}

const PAPER_COLOUR = '#8c6d31';

interface StageRow extends Row {
  readonly run: RunView;
  readonly stage: string;
  readonly latest: Evaluation;
}

function rowsOf(settings: readonly Setting[]): StageRow[] {
  return settings.flatMap(({ runs, colour }) =>
    runs.flatMap((run) =>
      run.summary.stages.flatMap(({ name, eval: { before, after, gain } }) => {
        const [latest, origin] = [after ?? before, before?.measured_in];
        const first = run.summary.stages.find((stage) => stage.name === origin)?.eval.before;
        // It stands in the row of the stage that measured it, unless that was on other tasks.
        const isAbove = first && first.protocol === before?.protocol && first.episodes === before?.episodes;
        return latest ? [{ run, stage: name, latest, before: isAbove ? null : before, after, gain, origin, colour }] : [];
      }),
    ),
  );
}

/** One run of each paper that reports anything of its own. */
function papersOf(runs: readonly RunView[]): RunView[] {
  return uniqBy(runs, ({ config }) => JSON.stringify([config.paper?.title, config.paper?.reports]));
}

function paperName({ config, label }: RunView, papers: readonly RunView[]): string {
  return papers.length > 1 ? `the paper ${config.paper?.title ?? `of ${label}`}` : 'the paper';
}

function stageTable(runs: readonly RunView[], rows: readonly StageRow[], measure: Measure): Html {
  const papers = papersOf(runs);
  const theirs = papers.flatMap((run) => {
    const figures = published(run, measure);
    return figures ? [{ name: paperName(run, papers), ...figures }] : [];
  });
  const scale = plotScale(measure, [...valuesIn(measure, rows), ...theirs.flatMap(({ before, after }) => [before, after])]);
  const protocolOf = protocolNames(rows.map(({ latest }) => latest));
  const own = rows.map((row) => {
    const name = [runs.length > 1 && row.run.label, row.run.stages.size > 1 && `stage ${row.stage}`].filter(Boolean).join(', ');
    return [[name, smallPrint(protocolOf(row.latest))], ...figureCells(measure, row), plotCell(measure, row, scale)];
  });
  const [level, change] = [writer(measure).value, writer(measure, true).value];
  const reported = theirs.map(({ name, before, after }) => {
    const dots = [
      { value: before, colour: BEFORE_COLOUR },
      { value: after, colour: PAPER_COLOUR },
    ];
    return [name, '', level(before), level(after), change(after - before), intervalPlot(dots, scale)];
  });
  return tableOf([measure.title, ...figureHeadings(measure), plotHeading(measure, scale)], [...own, ...reported]);
}

/** What a reader must know before taking the figures for held out, or for comparable. */
function caveats(runs: readonly RunView[], rows: readonly StageRow[]): Content {
  const protocols = uniq(rows.map(({ latest }) => latest.protocol));
  const areSeveral = uniq(rows.map(({ run }) => run)).length > 1;
  const texts = [
    protocols.filter(Boolean).length > 1 &&
      'Not measured alike: figures under different protocols differ in their tasks, reward or sampling settings, and cannot be compared.',
    areSeveral &&
      protocols.includes(undefined) &&
      'A run of the first release did not record how it was measured. Its figures compare only if tasks, reward and sampling were equal.',
    ...runs.flatMap((run) => {
      const latest = rows.findLast((row) => row.run === run)?.latest;
      const { trained_on: trained = 0, left_out: leftOut = 0, skipped_rows: skipped = 0, unchecked } = latest ?? {};
      const where = runs.length > 1 ? ` in ${run.label}` : '';
      return [
        !!unchecked && trained === 0 && `Not known to be held out${where}: what the weights trained on is not all on record.`,
        trained > 0 && `Not held out${where}: the figures include ${counted(trained, 'test task')} that the weights were trained on.`,
        leftOut > 0 && `Left out${where}: ${counted(leftOut, 'test task')} that the weights were trained on.`,
        skipped > 0 && `Skipped${where}: ${counted(skipped, 'bad row')} of the data, neither trained on nor tested.`,
      ];
    }),
  ];
  return texts.map((text) => text && html`<p class="caveat">${text}</p>`);
}

function otherReports(runs: readonly RunView[], measures: readonly Measure[]): Content {
  const papers = papersOf(runs);
  return papers.map((run) => {
    const shown = measures.filter((measure) => published(run, measure)).flatMap(({ field }) => [`${field}/before`, `${field}/after`]);
    const figures = namedFigures(run.config.paper?.reports, '').filter(([name]) => !shown.includes(name));
    const table = tableOf(['figure', 'value'], figures);
    return figures.length > 0 && folded(`What ${paperName(run, papers)} reports`, table, shown.length === 0);
  });
}

export function resultSection(runs: readonly RunView[], settings: readonly Setting[]): Html {
  const [first, measures, rows] = [runs[0]!, measuresOf(runs), rowsOf(settings)];
  const isSweep = runs.some(({ sweep }) => sweep);
  const isAlone = runs.length === 1 && !isSweep;
  const stage = isAlone && first.stages.size > 1 && latestEvaluated(first)?.name;
  const tables = rows.length > 0 && measures.map((measure) => stageTable(runs, rows, measure));
  const templates = rows.some(({ latest }) => latest.template_interval) && 'For a claim about new templates, take the one over templates.';
  const note = html`<p class="note">Brackets are 95% intervals over tasks, which hold for other tasks of these templates. ${templates}
    A gain compares each task with itself, and its intervals hold however masked episodes would have gone.</p>`;
  const protocolOf = protocolNames(rows.map(({ latest }) => latest));
  return section(
    'result',
    `${isAlone && first.status !== 'completed' ? 'Figures so far' : 'Result'}${stage ? `: stage ${stage}` : ''}`,
    !runs.some(latestEvaluated) && html`<p class="note">No evaluation has been made yet.</p>`,
    isAlone && measures.map((measure, index) => html`<div class="${index > 0 ? 'second' : 'lead'}">${cards(first, measure)}</div>`),
    isSweep && measures.map((measure) => meansTable(settings, measure, protocolOf)),
    caveats(runs, rows),
    isSweep && [pointsTable(settings), tables && folded('Each run', [tables, note])],
    !isSweep && tables && [(!isAlone || rows.length > 1) && tables, note],
    otherReports(runs, measures),
  );
}
