// A program that tries a device, in a process of its own since a driver may crash. It prints a `Probe` as JSON.
import { messageOf } from '../../base/errors.js';
import { floats } from '../data.js';
import { input, matmul } from '../index.js';
import { toOnnx } from '../onnx.js';
import type { RuntimeSettings } from './backend.js';
import { CudaProvider } from './cuda.js';
import type { Probe } from './devices.js';
import { fusedAttentionFault, replayFault } from './kernel-check.js';
import { missingLibraries } from './libraries.js';
import { Runtime } from './runtime.js';

/** Milliseconds for a chain of matmuls, once compiled. */
async function time(runtime: Runtime, size: number, matmuls: number): Promise<number> {
  const x = input('x', [size, size]);
  let y = x;
  for (let i = 0; i < matmuls; i++) y = matmul(y, x);
  // CUDA's provider loads cuDNN only when a kernel needs it, as a maximum does and a matmul does not.
  const graph = await runtime.compile(toOnnx({ y, most: y.rowMax() }));
  // The matrix of 1/size is its own square.
  const call = { graph, feeds: { x: floats(new Float32Array(size * size).fill(1 / size), [size, size]) }, fetch: ['y', 'most'] };
  await runtime.run([call]);
  const start = performance.now();
  const values = (await runtime.run([call]))[0]!['y']!.data as Float32Array;
  const elapsed = performance.now() - start;
  if (!values.every((value) => Math.abs(value * size - 1) < 0.01)) throw new Error('it multiplied two matrices wrongly');
  return elapsed;
}

/** A software adapter does not say that it is one, but it is many times slower than the CPU's own kernels. */
async function isSlower(runtime: Runtime, threads: number): Promise<boolean> {
  const cpu = new Runtime({ threads });
  const ratio = async (size: number, matmuls: number): Promise<number> =>
    (await time(runtime, size, matmuls)) / Math.max(5, await time(cpu, size, matmuls));
  // The small trial spares a software adapter the large one, which would take it many seconds.
  return (await ratio(256, 4)) > 10 || (await ratio(1024, 8)) > 1;
}

/** The runtime puts the place in its own source first. */
const reasonOf = (error: unknown): string => messageOf(error).trim().split('\n')[0]!.replace(/^.* was false\. /, '');

async function probe(settings: RuntimeSettings, race: boolean): Promise<Probe> {
  const missing = settings.device === 'cuda' && (await missingLibraries());
  if (missing) return { fault: missing };
  try {
    const runtime = new Runtime(settings);
    await time(runtime, 16, 1);
    if (race && (await isSlower(runtime, settings.threads))) return { fault: 'it is slower than the CPU, as a software adapter is' };
    if (!(runtime.provider instanceof CudaProvider)) return { bfloat16: false };
    const bfloat16 = runtime.provider.hasBfloat16;
    return {
      bfloat16,
      replayFault: await replayFault(runtime).catch(reasonOf),
      kernelFault: bfloat16 ? await fusedAttentionFault(runtime).catch(reasonOf) : undefined,
    };
  } catch (error) {
    return { fault: reasonOf(error) };
  }
}

const { settings, race } = JSON.parse(process.argv[2]!) as { settings: RuntimeSettings; race: boolean };
process.stdout.write(JSON.stringify(await probe(settings, race)));
