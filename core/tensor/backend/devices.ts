// Which device a run gets, and how much memory that has.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Capacity, Device, RuntimeSettings } from './backend.js';
import { canHaveCuda, hasCudaProvider, INSTALL_COMMAND } from './libraries.js';

export interface Probe extends Pick<Capacity, 'fault' | 'bfloat16'> {
  /** Why a device with bfloat16 has no fused attention. */
  readonly kernelFault?: string;
  /** Why CUDA's decoding steps cannot be replayed. */
  readonly replayFault?: string;
}

type Choice = Omit<Capacity, 'workers' | 'host' | 'gpu'> & Pick<RuntimeSettings, 'replays'>;

const PROBE_SECONDS = 120;

export const DEVICE_NAMES: Readonly<Record<Device, string>> = {
  cpu: 'the CPU',
  cuda: 'CUDA',
  webgpu: 'WebGPU',
  dml: 'DirectML',
  coreml: 'CoreML',
};

function howToGet(device: Device): string {
  if (device === 'dml') return 'DirectML needs Windows and a DirectX 12 driver';
  if (device === 'coreml') return 'CoreML needs macOS';
  if (device === 'webgpu') return 'WebGPU needs Metal, DirectX 12, or on Linux x64 a Vulkan driver and libvulkan.so.1';
  return canHaveCuda()
    ? `\`${INSTALL_COMMAND}\` gets CUDA's provider, and says what else is missing`
    : 'CUDA needs Linux x64; try backend.device=webgpu';
}

/** Multiplies matrices on the device. With `race`, it must also be faster at that than the CPU. */
export function probe(settings: RuntimeSettings, race = false): Promise<Probe> {
  const args = [fileURLToPath(new URL('probe.js', import.meta.url)), JSON.stringify({ settings, race })];
  return new Promise((resolve) => {
    execFile(process.execPath, args, { timeout: 1000 * PROBE_SECONDS, killSignal: 'SIGKILL' }, (error, stdout) => {
      // Drivers print too.
      const answer = /\{"(?:fault|bfloat16)":.*\}/.exec(stdout)?.[0];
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

/** `auto` tries none for a model that `isTiny`. */
export async function chooseDevice(
  wanted: Device | 'auto',
  { threads, workers, isTiny }: { readonly threads: number; readonly workers: number; readonly isTiny?: () => boolean },
  tried: readonly Device[] = candidates(),
): Promise<Choice> {
  const remarks: string[] = [];
  const remark = (): string | undefined => remarks.join('; ') || undefined;
  const probeAll = async (device: Device, race: boolean): Promise<Omit<Choice, 'device'>> => {
    if (device === 'cuda' && !hasCudaProvider()) return { fault: 'its provider is not installed' };
    const takesOne = device === 'webgpu' || device === 'coreml';
    if (workers > 1 && takesOne) return { fault: 'it cannot choose among GPUs, so it takes backend.workers=1' };
    let [bfloat16, kernelFault, replayFault]: [boolean, string?, string?] = [true];
    for (let index = 0; index < workers; index++) {
      const { fault, ...found } = await probe({ device, index, threads }, race);
      if (fault) return { fault: index > 0 ? `backend.workers is ${workers}, but GPU ${index} failed: ${fault}` : fault };
      bfloat16 &&= found.bfloat16!;
      kernelFault ??= found.kernelFault;
      replayFault ??= found.replayFault;
    }
    if (kernelFault) remarks.push(`without fused attention: ${kernelFault}`);
    if (replayFault) remarks.push(`without CUDA graphs: ${replayFault}`);
    return { bfloat16, fusedAttention: bfloat16 && !kernelFault, replays: !replayFault };
  };

  if (wanted === 'cpu') return { device: wanted };
  if (wanted !== 'auto') {
    const { fault, bfloat16 = wanted === 'cuda', fusedAttention = bfloat16, replays } = await probeAll(wanted, false);
    return {
      device: wanted,
      bfloat16,
      fusedAttention,
      replays,
      remark: remark(),
      fault: fault && `backend.device is ${wanted}, which does not work here: ${fault}\n  ${howToGet(wanted)}`,
    };
  }
  if (tried.length > 0 && isTiny?.()) return { device: 'cpu', remark: 'so small a model takes a GPU only if backend.device names one' };
  if (existsSync('/dev/nvidiactl') && !hasCudaProvider()) remarks.push(`for CUDA, run \`${INSTALL_COMMAND}\``);
  for (const device of tried) {
    const { fault, ...found } = await probeAll(device, device !== 'cuda');
    if (!fault) return { device, ...found, remark: remark() };
    remarks.push(`not ${DEVICE_NAMES[device]}: ${fault}`);
  }
  return { device: 'cpu', remark: remark() };
}

export interface StatedMemory {
  readonly memory_gb?: number | null;
  readonly gpu_memory_gb?: number | null;
}

/** The smallest of the GPUs that CUDA would show. */
async function nvidiaMemory(): Promise<number | undefined> {
  const visible = process.env['CUDA_VISIBLE_DEVICES'];
  const args = ['--query-gpu=memory.total', '--format=csv,noheader,nounits', ...(visible ? [`--id=${visible}`] : [])];
  const { stdout } = await promisify(execFile)('nvidia-smi', args, { timeout: 20_000 }).catch(() => ({ stdout: '' }));
  const sizes = stdout.match(/^\d+(?=\s*$)/gm);
  return sizes ? Math.min(...sizes.map(Number)) * 2 ** 20 : undefined;
}

/** All the memory there is, not what is free now, so that a run is cut into the same passes each time. */
export async function capacityOf(device: Device, workers: number, { memory_gb, gpu_memory_gb }: StatedMemory): Promise<Capacity> {
  const host = memory_gb ? memory_gb * 1e9 : Math.min(totalmem(), process.constrainedMemory() || Infinity);
  if (device === 'cpu') return { device, workers, host };
  return { device, workers, host, gpu: gpu_memory_gb ? gpu_memory_gb * 1e9 : await nvidiaMemory() };
}
