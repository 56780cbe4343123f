import { printable } from '../core/base/display.js';
import { InputError } from '../core/base/errors.js';
import { evaluateInRunDirectory } from '../core/run/evaluate.js';
import { interruptible } from '../core/run/interrupt.js';
import { summaryText } from '../core/run/result-text.js';
import { builtins } from '../plugins/index.js';

interface Flags {
  readonly samples?: string;
  readonly by?: readonly string[];
}

export default async function evaluate([ref, ...overrides]: string[], { samples, by }: Flags = {}): Promise<void> {
  if (samples !== undefined && !/^[1-9]\d*$/.test(samples)) throw new InputError(`--samples must be a whole number from 1, not ${samples}`);
  const options = { plugins: builtins, progress: process.stderr, samples: samples === undefined ? undefined : Number(samples), by };
  const { dir, summary } = await interruptible((signal) => evaluateInRunDirectory(ref!, overrides, { ...options, signal }));
  console.log(printable(summaryText(summary, dir, by)));
}
