import type { ServeFlags } from '../core/plugin/serving.js';
import { interruptible } from '../core/run/interrupt.js';
import { serveInRunDirectory } from '../core/run/serve.js';
import { builtins } from '../plugins/index.js';

export default async function serve([ref, ...overrides]: string[], flags: ServeFlags): Promise<void> {
  await interruptible((signal) => serveInRunDirectory(ref!, overrides, { ...flags, plugins: builtins, signal, progress: process.stderr }));
}
