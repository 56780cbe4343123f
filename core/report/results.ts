// The section "Result": the headline, a row for each stage and run, and what the figures are and are not of.
import uniq from 'lodash/uniq.js';
import uniqBy from 'lodash/uniqBy.js';
import { namedFigures } from '../leaves.js';
import { counted } from '../run/text.js';
import type { Evaluation } from '../train/figures.js';
import { cards, latestEvaluated, published } from './cards.js';
import { intervalPlot } from './charts.js';
import { protocolNames, type Setting } from './comparison.js';
import { BEFORE_COLOUR, figureCells, figureHeadings, plotCell, plotHeading, plotScale, smallPrint, valuesIn } from './figure-table.js';
import type { Row } from './figure-table.js';
import { folded, html, section, tableOf, type Content, type Html } from './html.js';
import { measuresOf, writer, type Measure } from './measures.js';
import type { RunView } from './read.js';
import { meansTable, pointsTable } from './sweep.js';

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
