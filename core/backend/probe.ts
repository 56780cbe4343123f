// A program that tries a device, in a process of its own since a driver may crash. It prints a `Probe` as JSON.
import ort from 'onnxruntime-node';
import { messageOf } from '../errors.js';
import { input, matmul } from '../tensor/index.js';
import { toOnnx } from '../tensor/onnx.js';
import type { Probe } from './devices.js';
import { openSession } from './session.js';
import type { RuntimeSettings } from './types.js';

/** Milliseconds for a chain of matrix products, once compiled. */
async function time(settings: RuntimeSettings, size: number, products: number): Promise<number> {
  const x = input('x', [size, size]);
  let y = x;
  for (let i = 0; i < products; i++) y = matmul(y, x);
  // Without this, what a provider cannot run goes to the CPU unnoticed.
  const strict = settings.device === 'cpu' ? {} : { extra: { session: { disable_cpu_ep_fallback: '1' } } };
  // CUDA's provider loads cuDNN only when a kernel needs it, as a maximum does and a product does not.
  const session = await openSession(toOnnx(settings.device === 'cuda' ? { y, most: y.rowMax() } : { y }), settings, strict);
  // The matrix of 1/size is its own square.
  const feeds = { x: new ort.Tensor(new Float32Array(size * size).fill(1 / size), [size, size]) };
  await session.run(feeds);
  const start = performance.now();
  const values = (await session.run(feeds))['y']!.data as Float32Array;
  const elapsed = performance.now() - start;
  if (!values.every((value) => Math.abs(value * size - 1) < 0.01)) throw new Error('it multiplied two matrices wrongly');
  return elapsed;
}

/** A software adapter does not say that it is one, but it is many times slower than the CPU's own kernels. */
async function slower(settings: RuntimeSettings): Promise<boolean> {
  const ratio = async (size: number, products: number): Promise<number> =>
    (await time(settings, size, products)) / Math.max(5, await time({ ...settings, device: 'cpu' }, size, products));
  // The small trial spares a software adapter the large one, which would take it many seconds.
  return (await ratio(256, 4)) > 10 || (await ratio(1024, 8)) > 1;
}

async function probe(settings: RuntimeSettings, race: boolean): Promise<Probe> {
  try {
    await time(settings, 16, 1);
    return race && (await slower(settings)) ? { fault: 'it is slower than the CPU, as a software adapter is' } : {};
  } catch (error) {
    // The runtime puts the place in its own source first.
    return { fault: messageOf(error).trim().split('\n')[0]!.replace(/^.* was false\. /, '') };
  }
}

const { settings, race } = JSON.parse(process.argv[2]!) as { settings: RuntimeSettings; race: boolean };
process.stdout.write(JSON.stringify(await probe(settings, race)));
