// `metrics.jsonl`: a line for each step, numbered over the whole run.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tryParseJson } from '../../base/json.js';
import { readLines } from '../../base/versioned.js';
import type { StepMetrics } from '../../plugin/domain.js';
import { METRICS } from './layout.js';

export type MetricsLine = StepMetrics & { readonly step: number; readonly stage: string; readonly stage_step: number };

export function readMetrics(runDir: string): MetricsLine[] {
  return readLines(join(runDir, METRICS));
}

/** The bytes of the lines up to `step`. A line without its end was cut by a kill, and a damaged one must not take the next ones along. */
export function lengthUpTo(file: string, step: number): number {
  const bytes = readFileSync(file);
  let length = 0;
  for (let start = 0, end = bytes.indexOf('\n'); end >= 0; start = end + 1, end = bytes.indexOf('\n', start)) {
    const line = tryParseJson(bytes.toString('utf8', start, end)) as MetricsLine | null | undefined;
    if (line && !(line.step <= step)) break;
    if (line) length = end + 1;
  }
  return length;
}
