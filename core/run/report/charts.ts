// Line, area and interval charts as inline SVG.
import chunk from 'lodash/chunk.js';
import max from 'lodash/max.js';
import meanBy from 'lodash/meanBy.js';
import min from 'lodash/min.js';
import range from 'lodash/range.js';
import type { Interval } from '../../train/intervals.js';
import { html, type Content, type Html } from './html.js';

export type Point = readonly [step: number, value: number];

/** An evaluation. */
export interface Mark {
  readonly step: number;
  readonly split: 'test' | 'validation';
  readonly value: number;
  readonly interval: Interval | null;
}

export interface Series {
  readonly colour: string;
  readonly points: readonly Point[];
  readonly band?: readonly [low: readonly Point[], high: readonly Point[]];
  readonly marks: readonly Mark[];
}

/** The steps that a chart spans. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

const [WIDTH, HEIGHT] = [360, 180];
const MARGIN = { left: 46, right: 12, top: 8, bottom: 22 };
/** More points than this are averaged, so a chart's size does not grow with the run. */
const MOST_POINTS = 200;

interface Frame {
  x(step: number): string;
  y(value: number): string;
  around(title: string, content: Content): Html;
}

/** Round numbers that cover `low` to `high`. */
function ticks(low: number, high: number, count: number): number[] {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const size = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * (1 - 1e-9))!;
  return range(Math.floor(low / size + 1e-9), Math.ceil(high / size - 1e-9) + 1).map((index) => index * size);
}

function tickText(value: number): string {
  const rounded = Number(value.toPrecision(4));
  return rounded !== 0 && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e5) ? rounded.toExponential() : String(rounded);
}

function frameOf({ first, last }: Span, low: number, high: number, isShare: boolean): Frame {
  const levels = ticks(low, high > low ? high : low + 1, isShare ? 5 : 4);
  const [bottom, top] = [levels[0]!, levels.at(-1)!];
  const length = Math.max(last - first, 1);
  const x = (step: number): string => (MARGIN.left + ((step - first) / length) * (WIDTH - MARGIN.left - MARGIN.right)).toFixed(1);
  const y = (value: number): string => (MARGIN.top + ((top - value) / (top - bottom)) * (HEIGHT - MARGIN.top - MARGIN.bottom)).toFixed(1);
  const grid = levels.map((level) => {
    const label = isShare ? `${Math.round(100 * level)}%` : tickText(level);
    return html`<path class="grid" d="M${MARGIN.left} ${y(level)}H${WIDTH - MARGIN.right}"/>
      <text x="${MARGIN.left - 6}" y="${y(level)}" dy="4" text-anchor="end">${label}</text>`;
  });
  const steps = ticks(first, first + length, Math.min(length, 5)).filter((step) => step >= first && step <= last);
  const axis = steps.map((step) => html`<text x="${x(step)}" y="${HEIGHT - 5}" text-anchor="middle">${step}</text>`);
  return {
    x,
    y,
    around: (title, content) => html`<figure><figcaption>${title}</figcaption>
      <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">${grid}${axis}${content}</svg></figure>`,
  };
}

function thinned(points: readonly Point[]): Point[] {
  return chunk(points, Math.ceil(points.length / MOST_POINTS)).map((part) => [meanBy(part, 0), meanBy(part, 1)]);
}

function smoothed(points: readonly Point[]): Point[] {
  const reach = Math.floor(points.length / 20);
  return points.map(([step], index) => [step, meanBy(points.slice(Math.max(0, index - reach), index + reach + 1), 1)]);
}

function markOf({ step, split, value, interval }: Mark, { x, y }: Frame): Html {
  const whisker = interval && html`<path class="whisker" d="M${x(step)} ${y(interval[0])}V${y(interval[1])}"/>`;
  const title = html`<title>${split} tasks, step ${step}: ${value.toPrecision(3)}</title>`;
  if (split === 'test') return html`${whisker}<circle cx="${x(step)}" cy="${y(value)}" r="3.5">${title}</circle>`;
  return html`${whisker}<rect x="${x(step)}" y="${y(value)}" width="6" height="6" transform="translate(-3 -3)">${title}</rect>`;
}

/** Each series under its moving average: faintly, or as its band if it has one. */
export function lineChart(title: string, series: readonly Series[], span: Span, isShare = false): Html {
  const thin = series.map(({ points, band = [], ...rest }) => ({ ...rest, points: thinned(points), band: band.map(thinned) }));
  const values = thin.flatMap(({ points, band, marks }) => [
    ...[points, ...band].flat().map(([, value]) => value),
    ...marks.flatMap(({ value, interval }) => [value, ...(interval ?? [])]),
  ]);
  const frame = frameOf(span, Math.min(0, min(values)!), isShare ? 1 : Math.max(0, max(values)!), isShare);
  const path = (points: readonly Point[]): string => `M${points.map(([step, value]) => `${frame.x(step)} ${frame.y(value)}`).join('L')}h0`;
  const drawn = thin.map(({ colour, points, band: [low, high], marks }) => {
    const under = low && high && html`<path class="band" fill="${colour}" d="${path([...low, ...high.toReversed()])}Z"/>`;
    const lines = [under ?? html`<path class="raw" d="${path(points)}"/>`, html`<path class="line" d="${path(smoothed(points))}"/>`];
    return html`<g stroke="${colour}">${points.length > 0 && lines}${marks.map((mark) => markOf(mark, frame))}</g>`;
  });
  return frame.around(title, drawn);
}

/** Shares that add up to 1 at each step, stacked from the bottom. */
export function stackedChart(title: string, layers: readonly Pick<Series, 'colour' | 'points'>[], span: Span): Html {
  const frame = frameOf(span, 0, 1, true);
  const thin = layers.map(({ points }) => thinned(points));
  const areas = layers.map(({ colour }, index) => {
    const heightAt = (at: number): number => thin.slice(0, index + 1).reduce((sum, points) => sum + points[at]![1], 0);
    const edge = thin[index]!.map(([step], at) => `V${frame.y(heightAt(at))}H${frame.x(step)}`).join('');
    return html`<path fill="${colour}" d="M${frame.x(layers[0]!.points[0]![0] - 1)} ${frame.y(0)}${edge}V${frame.y(0)}Z"/>`;
  });
  return frame.around(title, areas.toReversed());
}

interface Dot {
  readonly value: number;
  readonly interval?: Interval | null;
  readonly colour: string;
}

/** Figures on one scale, one beneath the other. */
export function intervalPlot(dots: readonly Dot[], [least, most]: Interval): Html {
  const height = 10 * dots.length + 4;
  const x = (value: number): string => (5 + (190 * (value - least)) / (most - least)).toFixed(1);
  const grid = [0, 0.25, 0.5, 0.75, 1].map((share) => html`<path class="grid" d="M${5 + 190 * share} 0V${height}"/>`);
  const rows = dots.map(({ value, interval, colour }, index) => {
    const [y, [low, high]] = [10 * index + 7, interval ?? [value, value]];
    return html`<path class="whisker" stroke="${colour}" d="M${x(low)} ${y}H${x(high)}"/>
      <circle class="solid" fill="${colour}" cx="${x(value)}" cy="${y}" r="3.5"/>`;
  });
  return html`<svg class="intervals" viewBox="0 0 200 ${height}" width="200" height="${height}" aria-hidden="true">${grid}${rows}</svg>`;
}
