import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { refuseLater } from '../../base/versioned.js';
import type { StepMetrics } from '../../plugin/domain.js';
import { METRICS } from './layout.js';

export type MetricsLine = StepMetrics & { readonly step: number; readonly stage: string; readonly stage_step: number };

/** The objects of a JSON Lines file that a run wrote. A file that is gone, and a line that a kill cut short, give nothing. */
export function readLines<T>(file: string): T[] {
  if (!existsSync(file)) return [];
  const lines = readFileSync(file, 'utf8').split('\n').flatMap((line) => {
    try {
      const value: unknown = JSON.parse(line);
      return typeof value === 'object' && value !== null ? [value as T] : [];
    } catch {
      return [];
    }
  });
  for (const line of lines) refuseLater(file, (line as { format?: unknown }).format);
  return lines;
}

export function readMetrics(runDir: string): MetricsLine[] {
  return readLines(join(runDir, METRICS));
}
