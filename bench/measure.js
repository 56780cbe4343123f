// What the benchmarks share: timing in turns, and the table that they print.
import { spawnSync } from 'node:child_process';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { InvalidArgumentError } from 'commander';

/** The benchmark cannot be run, or its contenders disagree; the message says why. */
export class BenchError extends Error {}

export function checkSameWork(holds, what) {
  if (!holds) throw new BenchError(`The two sides did not do the same work: ${what}.`);
}

/** Reads an option. */
export function wholeNumber(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1.');
}

/** Runs a program to its end, and gives what it printed. */
export function outputOf(program, args, options = {}) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { maxBuffer: 2 ** 30, ...options });
  if (status !== 0) throw new BenchError(`${program} ${args.join(' ')} failed:\n${error?.message ?? stderr}`);
  return stdout;
}

/**
 * Runs each contender once a round, so that a change in the machine's load falls on all alike. Gives each one's milliseconds.
 * `check` gets every round's results, by name, off the clock.
 */
export function inTurns(contenders, rounds, check) {
  const names = Object.keys(contenders);
  const times = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const results = {};
    for (const name of round % 2 === 0 ? names : names.toReversed()) {
      const started = performance.now();
      results[name] = contenders[name]();
      times[name].push(performance.now() - started);
    }
    check(results);
  }
  return times;
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function figure(value) {
  return String(Number(value.toPrecision(3)));
}

export function spread(times) {
  return `${figure(median(times))} (${figure(Math.min(...times))}–${figure(Math.max(...times))})`;
}

export function machine() {
  const load = loadavg()[0].toFixed(1);
  return `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores, load ${load}; ${process.platform}; Node ${process.versions.node}`;
}

/** Prints a Markdown table of `{name, a, b, atLeast or atMost}`, where the bound is on median a ÷ median b. Says whether all hold. */
export function report(rows) {
  console.log('| a against b | rounds | a, ms: median (range) | b, ms | a ÷ b | target |\n| --- | --- | --- | --- | --- | --- |');
  const verdicts = rows.map(({ name, a, b, atLeast, atMost }) => {
    const ratio = median(a) / median(b);
    const isMet = atLeast === undefined ? ratio <= atMost : ratio >= atLeast;
    const target = `${atLeast === undefined ? `≤ ${atMost}` : `≥ ${atLeast}`}: ${isMet ? 'met' : 'MISSED'}`;
    console.log(`| ${name} | ${a.length} | ${spread(a)} | ${spread(b)} | ${figure(ratio)} | ${target} |`);
    return isMet;
  });
  return verdicts.every(Boolean);
}
