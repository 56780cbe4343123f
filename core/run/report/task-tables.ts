// The result by corruption, template and tag, and of each task.
import groupBy from 'lodash/groupBy.js';
import meanBy from 'lodash/meanBy.js';
import sortBy from 'lodash/sortBy.js';
import uniq from 'lodash/uniq.js';
import type { Outcome } from '../../train/figures.js';
import type { StageSummary } from '../folder/summary.js';
import { breakdownOf, REWARD, type Measure, type Part } from '../measures.js';
import type { Setting } from './comparison.js';
import { BEFORE_COLOUR, figureCells, figureHeadings, measuresOf, plotCell, plotHeading, plotScale, valuesIn } from './figure-columns.js';
import { folded, html, legend, section, tableOf, type Content } from './html.js';
import { evaluationLines, type RunView } from './read.js';

/** A table with more rows starts folded, or has no plots, which would make up most of the page. */
const [OPEN_ROWS, PLOTTED_ROWS] = [40, 500];

/** The last stage of a run that was evaluated on its test tasks. */
interface Tested {
  readonly run: RunView;
  readonly stage: StageSummary;
  readonly colour: string;
  readonly label: string;
}

function breakdownTable(tested: readonly Tested[], measure: Measure, title: string, part: Part): Content {
  const parts = tested.map(({ stage, colour, label }) => ({ figures: breakdownOf(stage.eval, part), colour, label }));
  const names = uniq(parts.flatMap(({ figures }) => [...figures.keys()]));
  const rows = names.flatMap((name) => {
    return parts.flatMap(({ figures, ...run }) => (figures.has(name) ? { name, ...figures.get(name), ...run } : []));
  });
  const [areSeveral, isPlotted, scale] = [tested.length > 1, rows.length <= PLOTTED_ROWS, plotScale(measure, valuesIn(measure, rows))];
  const headings = [title, ...(areSeveral ? ['run'] : []), ...figureHeadings(measure), ...(isPlotted ? [plotHeading(measure, scale)] : [])];
  const cells = rows.map((row) => {
    const plot = isPlotted ? [plotCell(measure, row, scale)] : [];
    return [row.name, ...(areSeveral ? [row.label] : []), ...figureCells(measure, row), ...plot];
  });
  return rows.length > 0 && folded(`By ${title}`, tableOf(headings, cells), rows.length <= OPEN_ROWS);
}

function taskTable({ run, stage, label }: Tested, measure: Measure, isAlone: boolean): Content {
  const byTask = (when: 'before' | 'after'): Map<string, Outcome[]> => {
    const outcomes = stage.eval[when] ? evaluationLines<Outcome>(run, stage, when, '.outcomes') : [];
    return new Map(Object.entries(groupBy(outcomes, 'task')));
  };
  const [before, after] = [byTask('before'), byTask('after')];
  const cell = (outcomes: readonly Outcome[] | undefined): string => {
    if (!outcomes) return '–';
    const scored = outcomes.filter(({ success }) => success !== null);
    const masked = scored.length < outcomes.length ? [`${outcomes.length - scored.length} masked`] : [];
    if (measure === REWARD) return [...(scored.length > 0 ? [measure.digits(meanBy(scored, 'reward'))] : []), ...masked].join(', ');
    return [`${scored.filter(({ success }) => success).length} of ${outcomes.length}`, ...masked].join(', ');
  };
  const worth = (task: string): number =>
    meanBy(after.get(task) ?? before.get(task), ({ success, reward }) => (measure === REWARD ? (reward ?? -Infinity) : Number(success)));
  const tasks = sortBy(uniq([...before.keys(), ...after.keys()]), worth);
  const rows = tasks.map((task) => [task, cell(before.get(task)), cell(after.get(task))]);
  const title = `Each task${isAlone ? '' : ` of ${label}`} (${rows.length.toLocaleString('en-US')}), worst first`;
  const table = html`<div class="each-task">${tableOf(['task', 'before', 'after'], rows, { stacks: false })}</div>`;
  return rows.length > 0 && folded(title, table);
}

export function tasksSection(runs: readonly RunView[], settings: readonly Setting[]): Content {
  const tested = settings.flatMap(({ runs: own, colour }) =>
    own.flatMap((run): Tested[] => {
      const stage = run.summary.stages.findLast(({ eval: { before, after } }) => before ?? after);
      return stage ? [{ run, stage, colour, label: run.label + (run.stages.size > 1 ? `, stage ${stage.name}` : '') }] : [];
    }),
  );
  if (tested.length === 0) return undefined;
  const [measure, isAlone, { run, stage }] = [measuresOf(runs)[0]!, runs.length === 1, tested[0]!];
  const tags = uniq(tested.flatMap(({ stage: { eval: made } }) => Object.keys((made.after ?? made.before)!.by_tag)));
  const origins = uniq(tested.flatMap((each) => each.stage.eval.before?.measured_in ?? []));
  return section(
    'tasks',
    `${measure.title} by task${isAlone && run.stages.size > 1 ? `: stage ${stage.name}` : ''}`,
    origins.length > 0 && html`<p class="note">"Before" is from the start of stage ${origins.join(' or ')}.</p>`,
    legend([['before', BEFORE_COLOUR], ...settings.map(({ label, colour }) => [isAlone ? 'after' : `after: ${label}`, colour] as const)]),
    breakdownTable(tested, measure, 'corruption', (figures) => figures.by_corruption),
    breakdownTable(tested, measure, 'template', (figures) => figures.by_template),
    tags.map((tag) => breakdownTable(tested, measure, tag, (figures) => figures.by_tag[tag])),
    tested.map((each) => taskTable(each, measure, isAlone)),
  );
}
