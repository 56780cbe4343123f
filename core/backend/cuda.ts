// CUDA: one stream and one pool of memory for all sessions. Lasting tensors lie outside the pool, so that it can always be emptied.
import koffi from 'koffi';
import { input } from '../tensor/index.js';
import { toOnnx } from '../tensor/onnx.js';
import { pairs, type Ort, type Pointer } from './c-api.js';
import { CUDA_RUNTIME } from './libraries.js';
import type { Provider } from './provider.js';
import { Session, shrinking } from './session.js';

const FUNCTIONS = {
  cudaSetDevice: 'int',
  cudaDeviceGetAttribute: '_Out_ int *, int, int',
  cudaStreamCreateWithFlags: '_Out_ void **, uint32_t',
  cudaStreamSynchronize: 'void *',
  cudaMemGetInfo: '_Out_ size_t *, _Out_ size_t *',
  cudaMalloc: '_Out_ void **, size_t',
  cudaFree: 'void *',
  cudaMemsetAsync: 'void *, int, size_t, void *',
  cudaMemcpyAsync: 'void *, void *, size_t, int, void *',
};
// CUDA's own numbers.
const [HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE] = [1, 2, 3];
const [NON_BLOCKING, COMPUTE_CAPABILITY_MAJOR, AMPERE] = [1, 75, 8];
/** The runtime's numbers for a pooled allocator, and for a pool that grows by what is asked for, not by doubling. */
const [ARENA, SAME_AS_REQUESTED] = [1, 1n];

/**
 * Passes differ in size, so the pool fills with blocks that fit no later one. It is emptied when less than this share of the GPU is free.
 */
const LEAST_FREE = 0.3;

export class CudaProvider implements Provider {
  readonly memoryInfo: Pointer;
  readonly config = {
    'session.use_env_allocators': '1',
    // Folding would keep each tensor of zeros that a gradient starts from. The fusion is slow for rows of over 1,024 entries.
    'optimization.disable_specified_optimizers': 'ConstantFolding;BiasSoftmaxFusion',
  };
  readonly hasBfloat16: boolean;
  peakBytes = 0;
  private readonly library = koffi.load(CUDA_RUNTIME);
  private readonly cuda: Readonly<Record<keyof typeof FUNCTIONS, (...args: unknown[]) => void>>;
  private readonly stream: Pointer;
  /** Only a run can empty the pool, so this one's graph does next to nothing. */
  private readonly emptyPool: () => void;
  private isPoolEmpty = true;

  constructor(
    private readonly ort: Ort,
    private readonly index: number,
  ) {
    const errorText = this.library.func('const char *cudaGetErrorString(int)');
    const checked = Object.entries(FUNCTIONS).map(([name, args]) => {
      const native = this.library.func(`int ${name}(${args})`);
      const call = (...values: unknown[]): void => {
        const code = native(...values);
        if (code !== 0) throw new Error(`${name}: ${errorText(code)}`);
      };
      return [name, call];
    });
    this.cuda = Object.fromEntries(checked);

    const [stream, major] = [[0n], [0]];
    this.cuda.cudaSetDevice(index);
    this.cuda.cudaStreamCreateWithFlags(stream, NON_BLOCKING);
    this.cuda.cudaDeviceGetAttribute(major, COMPUTE_CAPABILITY_MAJOR, index);
    this.stream = stream[0]!;
    this.hasBfloat16 = major[0]! >= AMPERE;

    const { api, env } = ort;
    this.memoryInfo = api.CreateMemoryInfo('Cuda', ARENA, index, 0);
    const pool = api.CreateArenaCfgV2(['arena_extend_strategy'], BigUint64Array.of(SAME_AS_REQUESTED), 1);
    api.CreateAndRegisterAllocatorV2(env, 'CUDAExecutionProvider', this.memoryInfo, pool, ...pairs({}));

    const session = new Session(ort, this, toOnnx({ y: input('x', []).neg() }), { threads: 1 });
    const [value, options] = [
      ort.view(this.memoryInfo, this.allocate(4), 4, { shape: [], dtype: 'float32' }),
      shrinking(ort, `gpu:${index}`),
    ];
    this.emptyPool = () => {
      session.run(() => value, [['y', { value }]], options).forEach(ort.release.Value);
      this.isPoolEmpty = true;
    };
  }

  attach(options: Pointer, tf32: boolean): void {
    const { api, release } = this.ort;
    const settings = api.CreateCUDAProviderOptions();
    api.UpdateCUDAProviderOptions(settings, ...pairs({ device_id: this.index, use_tf32: Number(tf32) }));
    api.UpdateCUDAProviderOptionsWithValue(settings, 'user_compute_stream', this.stream);
    api.SessionOptionsAppendExecutionProvider_CUDA_V2(options, settings);
    release.CUDAProviderOptions(settings);
  }

  afterRun(repeats: boolean): void {
    this.isPoolEmpty = false;
    if (!repeats) this.makeRoom(0);
  }

  allocate(bytes: number): Pointer {
    this.makeRoom(bytes);
    const address = [0n];
    this.cuda.cudaMalloc(address, Math.max(bytes, 1));
    return address[0]!;
  }

  free(address: Pointer): void {
    this.cuda.cudaFree(address);
  }

  zero(address: Pointer, bytes: number): void {
    this.cuda.cudaMemsetAsync(address, 0, bytes, this.stream);
  }

  copy(from: Pointer, to: Pointer, bytes: number): void {
    this.transfer(from, to, bytes, DEVICE_TO_DEVICE);
  }

  upload(host: Pointer, to: Pointer, bytes: number): void {
    this.transfer(host, to, bytes, HOST_TO_DEVICE);
  }

  download(from: Pointer, host: Pointer, bytes: number): void {
    this.transfer(from, host, bytes, DEVICE_TO_HOST);
  }

  /** It waits, since the caller may free either side next. */
  private transfer(from: Pointer, to: Pointer, bytes: number, kind: number): void {
    this.cuda.cudaMemcpyAsync(to, from, bytes, kind, this.stream);
    this.cuda.cudaStreamSynchronize(this.stream);
  }

  private makeRoom(bytes: number): void {
    if (this.isPoolEmpty) return;
    const [free, total] = [[0], [0]];
    this.cuda.cudaMemGetInfo(free, total);
    this.peakBytes = Math.max(this.peakBytes, Number(total[0]) - Number(free[0]));
    if (Number(free[0]) - bytes < LEAST_FREE * Number(total[0])) this.emptyPool();
  }
}
