// Which device a run gets.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InputError } from '../errors.js';
import type { Device, RuntimeSettings } from './types.js';

/** `fault` is why the device cannot be used. */
export interface Probe {
  readonly fault?: string;
}

const PROBE_SECONDS = 120;

export const DEVICE_NAMES: Readonly<Record<Device, string>> = {
  cpu: 'the CPU',
  cuda: 'CUDA',
  webgpu: 'WebGPU',
  dml: 'DirectML',
  coreml: 'CoreML',
};

const runtimeDir = (): string => dirname(createRequire(import.meta.url).resolve('onnxruntime-node/package.json'));
const cudaProvider = (): string => join(runtimeDir(), 'bin/napi-v6/linux/x64/libonnxruntime_providers_cuda.so');
const hasCudaProvider = (): boolean => existsSync(cudaProvider());
const cudaInstall = (): string => `node ${JSON.stringify(join(runtimeDir(), 'script', 'install.js'))} --onnxruntime-node-install=cuda12`;

function howToGet(device: Device): string {
  if (device === 'dml') return 'DirectML needs Windows and a DirectX 12 driver';
  if (device === 'coreml') return 'CoreML needs macOS';
  if (device === 'webgpu') return 'WebGPU needs Metal, DirectX 12, or on Linux x64 a Vulkan driver and libvulkan.so.1';
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'CUDA needs Linux x64; here, try backend.device=webgpu';
  const libraries = `CUDA needs NVIDIA's driver, cuDNN 9, and on LD_LIBRARY_PATH the libraries that this lists: ldd ${cudaProvider()}`;
  return hasCudaProvider() ? libraries : `download the provider: ${cudaInstall()}\n  ${libraries}`;
}

/** Multiplies matrices on the device. With `race`, it must also be faster at that than the CPU. */
export function probe(settings: RuntimeSettings, race = false): Promise<Probe> {
  const args = [fileURLToPath(new URL('probe.js', import.meta.url)), JSON.stringify({ settings, race })];
  return new Promise((resolve) => {
    execFile(process.execPath, args, { timeout: 1000 * PROBE_SECONDS, killSignal: 'SIGKILL' }, (error, stdout) => {
      // Drivers print too.
      const answer = /\{(?:"fault":.*)?\}/.exec(stdout)?.[0];
      if (answer) resolve(JSON.parse(answer) as Probe);
      else if (error?.killed) resolve({ fault: `it gave no answer in ${PROBE_SECONDS} s` });
      else resolve({ fault: `trying it ended with ${error?.signal ?? 'an error'}` });
    });
  });
}

/** Best first. A probe takes a process, so those that cannot succeed are left out. CoreML is too: it takes few of our operators. */
function candidates(): Device[] {
  if (process.platform === 'win32') return ['webgpu', 'dml'];
  if (process.platform === 'darwin') return ['webgpu'];
  if (!['/dev/nvidiactl', '/dev/dri', '/dev/dxg'].some((file) => existsSync(file))) return [];
  return hasCudaProvider() ? ['cuda', 'webgpu'] : ['webgpu'];
}

/** `remark` tells of a better device that was passed over. `auto` tries none for a model that `isTiny`. */
export async function chooseDevice(
  wanted: Device | 'auto',
  { threads, workers, isTiny }: { readonly threads: number; readonly workers: number; readonly isTiny?: () => boolean },
  tried: readonly Device[] = candidates(),
): Promise<{ readonly device: Device; readonly remark?: string }> {
  const faultOf = async (device: Device, race: boolean): Promise<string | undefined> => {
    if (workers > 1 && (device === 'webgpu' || device === 'coreml')) return 'it cannot choose among GPUs, so it takes backend.workers=1';
    for (let index = 0; index < workers; index++) {
      const { fault } = await probe({ device, index, threads }, race);
      if (fault) return index > 0 ? `backend.workers is ${workers}, but GPU ${index} failed: ${fault}` : fault;
    }
    return undefined;
  };

  if (wanted !== 'auto') {
    const fault = wanted === 'cpu' ? undefined : await faultOf(wanted, false);
    if (fault) throw new InputError(`backend.device is ${wanted}, which does not work here: ${fault}\n  ${howToGet(wanted)}`);
    return { device: wanted };
  }
  if (tried.length > 0 && isTiny?.()) return { device: 'cpu', remark: 'so small a model takes a GPU only if backend.device names one' };
  const remarks = existsSync('/dev/nvidiactl') && !hasCudaProvider() ? [`for CUDA, run ${cudaInstall()}`] : [];
  let device: Device = 'cpu';
  for (const candidate of tried) {
    const fault = await faultOf(candidate, candidate !== 'cuda');
    if (!fault) device = candidate;
    if (!fault) break;
    remarks.push(`not ${DEVICE_NAMES[candidate]}: ${fault}`);
  }
  return { device, remark: remarks.join('; ') || undefined };
}
