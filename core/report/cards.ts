// The headline of one run: its result, or the latest figures of a run that has none yet.
import get from 'lodash/get.js';
import type { StageSummary } from '../run/summary.js';
import { counted } from '../run/text.js';
import type { Evaluation, Gain } from '../train/figures.js';
import { html, type Content, type Html } from './html.js';
import { directionOf, evaluationsIn, SUCCESS, writer, type Estimate, type Measure } from './measures.js';
import { isDemonstrated, type RunView } from './read.js';

/** What the paper gives before and after, where it gives both. */
export function published({ config }: RunView, { field }: Measure): { before: number; after: number } | undefined {
  const [before, after] = ['before', 'after'].map((when): unknown => get(config.paper?.reports, [field, when]));
  return typeof before === 'number' && typeof after === 'number' ? { before, after } : undefined;
}

function card(label: string, figure: string, intervals: readonly string[], notes: readonly (string | false)[]): Html {
  return html`<div class="card"><p class="caption">${label}</p><p><b>${figure}</b></p>
    ${intervals.map((text) => html`<p class="interval">${text}</p>`)}<p class="note">${notes.filter(Boolean).join('; ')}</p></div>`;
}

function estimateCard(label: string, estimate: Estimate | undefined, write: ReturnType<typeof writer>, notes: (string | false)[]): Html {
  const intervals = Object.entries({ tasks: estimate?.interval, templates: estimate?.templateInterval });
  const texts = intervals.flatMap(([unit, interval]) => (interval ? `${write.interval(interval)} over ${unit}` : []));
  return card(label, estimate ? write.value(estimate.value) : 'none scored', texts, notes);
}

function rateCard(measure: Measure, when: string, evaluation: Evaluation): Html {
  const { episodes, masked, split, measured_in: origin } = evaluation;
  return estimateCard(`${measure.title} ${when}`, measure.estimate(evaluation), writer(measure), [
    counted(episodes, `${split} episode`),
    masked > 0 && `${masked} masked, counted ${measure === SUCCESS ? 'as failed' : 'at the lowest reward'}`,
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
  const value = measure === SUCCESS ? line.success_rate : line.reward_mean;
  return value !== null && card(`${measure.title} in step ${line.step}`, writer(measure).value(value), [], notes);
}

/** The last stage that has evaluated. */
export function latestEvaluated({ summary }: RunView): StageSummary | undefined {
  return summary.stages.findLast((stage) => evaluationsIn(stage.eval).length > 0);
}

export function cards(run: RunView, measure: Measure): Content {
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
