// What differs from one device to another: its memory, and how a session is put on it. This file has the CPU's; see also cuda.ts and
// webgpu.ts.
import type { Device } from './backend.js';
import { hostMemory, pairs, type Ort, type Pointer } from './c-api.js';

export interface Recording {
  replay(): void;
  release(): void;
}

export interface Provider {
  /** Names the device's memory to the runtime. It is the host's for a device that has none that we can address. */
  readonly memoryInfo: Pointer;
  /** Settings of each session. */
  readonly config: Readonly<Record<string, string>>;
  attach(options: Pointer, tf32: boolean): void;
  /** Rewrites what the device cannot run. */
  adapt?(model: Uint8Array): Uint8Array;
  /** Called before a run that states its `room`. */
  reserve?(room: number): void;
  /** Whether `allocate` would succeed without the pool's memory. */
  hasFree?(bytes: number): boolean;
  /** Called after a run, whose outputs have been released. `repeats` is as in `Call`. */
  afterRun?(repeats: boolean): void;
  /**
   * Records, in place of making it, the run that `queue` makes with the options that it is given. A replay uses the same addresses, those
   * of the pool's free memory too. Undefined if the run cannot be recorded.
   */
  record?(queue: (options: Pointer) => void): Recording | undefined;
  /** The most of the device's memory that has been seen in use. */
  readonly peakBytes?: number;

  allocate(bytes: number): Pointer;
  free(address: Pointer): void;
  zero(address: Pointer, bytes: number): void;
  copy(from: Pointer, to: Pointer, bytes: number): void;
  /** `host` is an address in the host's memory. */
  upload(host: Pointer, to: Pointer, bytes: number): void;
  download(from: Pointer, host: Pointer, bytes: number): void;
}

/** Tensors in the host's memory, where the CPU computes on them. DirectML and CoreML are handed them at each run. */
export function hostProvider(
  { api, hostInfo, hostAllocator }: Ort,
  device: Extract<Device, 'cpu' | 'dml' | 'coreml'>,
  index = 0,
): Provider {
  const bytesAt = (address: Pointer, bytes: number): Uint32Array | Uint8Array =>
    bytes % 4 === 0 ? new Uint32Array(hostMemory(address, bytes)) : new Uint8Array(hostMemory(address, bytes));
  const copy = (from: Pointer, to: Pointer, bytes: number): void => bytesAt(to, bytes).set(bytesAt(from, bytes));
  return {
    memoryInfo: hostInfo,
    config: {},
    attach(options) {
      if (device === 'dml') api.SessionOptionsAppendExecutionProvider(options, 'DML', ...pairs({ device_id: index }));
      if (device === 'coreml') api.SessionOptionsAppendExecutionProvider(options, 'CoreML', ...pairs({}));
    },
    allocate: (bytes) => api.AllocatorAlloc(hostAllocator, Math.max(bytes, 1)),
    free: (address) => void api.AllocatorFree(hostAllocator, address),
    zero: (address, bytes) => void bytesAt(address, bytes).fill(0),
    copy,
    upload: copy,
    download: copy,
  };
}
