// The lines of a benchmark's table: `{row, what, unit, peer, ours, atLeast or atMost}`, with each side's figure for every round.
import { figure, median, spread } from '../measure.js';

export const HEADING = '| row | against | peer: median (range) | recipe | ratio | target |\n| --- | --- | --- | --- | --- | --- |';

export const ratioOf = ({ peer, ours }) => median(peer) / median(ours);
export const isMet = (line) => ratioOf(line) >= (line.atLeast ?? 0) && ratioOf(line) <= (line.atMost ?? Infinity);

export function printLine(line) {
  const { row, what, unit, peer, ours, atLeast, atMost } = line;
  const cell = (values) => `${values.length > 1 ? spread(values) : figure(values[0])} ${unit}`;
  const target = (atLeast ?? atMost) ? `${atLeast ? `≥ ${atLeast}` : `≤ ${atMost}`}: ${isMet(line) ? 'met' : 'MISSED'}` : 'none';
  console.log(`| \`${row}\` | ${what} | ${cell(peer)} | ${cell(ours)} | ${figure(ratioOf(line))} | ${target} |`);
}
