import { InputError } from '../core/base/errors.js';
import { openProject } from '../core/recipe/project.js';
import { interruptible } from '../core/run/interrupt.js';
import { KINDS, type Kind } from '../plugins/executor/bullmq/messages.js';
import { work } from '../plugins/executor/bullmq/worker.js';
import { builtins } from '../plugins/index.js';

interface Flags {
  readonly url: string;
  readonly take: string;
  readonly store?: string;
  readonly timeout: string;
}

export default async function worker(overrides: string[], { url, take, store, timeout }: Flags): Promise<void> {
  const takes = [...new Set(take.split(','))] as Kind[];
  if (!takes.every((kind) => KINDS.includes(kind))) throw new InputError(`--take is ${take}, but the kinds of job are ${KINDS.join(', ')}`);
  if (!/^[1-9]\d{0,4}$/.test(timeout)) throw new InputError(`--timeout must be a whole number of seconds, not ${timeout}`);
  const { plugins } = await openProject(process.cwd(), builtins);
  await interruptible((signal) =>
    work({ url, takes, store, timeout: Number(timeout), overrides, plugins, signal, progress: process.stderr }),
  );
}
