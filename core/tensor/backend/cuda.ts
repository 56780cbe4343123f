// CUDA: one stream and one pool of memory for all sessions. Lasting tensors lie outside the pool, so that it can always be emptied.
import attempt from 'lodash/attempt.js';
import { messageOf } from '../../base/errors.js';
import { input } from '../index.js';
import { toOnnx } from '../onnx.js';
import { pairs, type Ort, type Pointer } from './c-api.js';
import { DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE, loadCuda, made } from './cuda-api.js';
import { record } from './cuda-graph.js';
import { attentionOperators } from './kernels.js';
import { defineOperators } from './operators.js';
import type { Provider, Recording } from './provider.js';
import { Session, shrinking } from './session.js';

// CUDA's own numbers.
const [NON_BLOCKING, COMPUTE_CAPABILITY_MAJOR, AMPERE] = [1, 75, 8];
/** The runtime's numbers for an allocator without a pool and with one, and for a pool that grows by what is asked for, not by doubling. */
const [UNPOOLED, ARENA, SAME_AS_REQUESTED] = [0, 1, 1n];

/** A block is split if that saves this many bytes. */
const SPLIT_BYTES = 2n ** 20n;

/**
 * The pool cannot join blocks that it took from the driver apart, and a pass's attention asks for ever larger ones: left to grow, it takes
 * several times what is in use. So it takes one block before a pass, of this many times the pass's peak, if that leaves `DRIVER_BYTES`.
 */
const [RESERVE, DRIVER_BYTES] = [1.5, 0.3e9];
/** A pool that has grown by itself is emptied when less than this share of the GPU is free. */
const LEAST_FREE = 0.3;

export class CudaProvider implements Provider {
  readonly memoryInfo: Pointer;
  readonly config = {
    'session.use_env_allocators': '1',
    'session.use_device_allocator_for_initializers': '1',
    // Folding would keep each tensor of zeros that a gradient starts from. The fusion is slow for rows of over 1,024 entries.
    'optimization.disable_specified_optimizers': 'ConstantFolding;BiasSoftmaxFusion',
  };
  readonly hasBfloat16: boolean;
  peakBytes = 0;
  private readonly cuda = loadCuda();
  private readonly stream: Pointer;
  private readonly operators: Pointer;
  /** The options of a run that returns once its kernels are queued. */
  private readonly queued: Pointer;
  /** Only a run can empty the pool, so this one's graph does next to nothing. */
  private readonly emptyPool: () => void;
  private readonly pool: Pointer;
  private isPoolEmpty = true;
  /** The `room` for which the pool has one block, and its size then. */
  private reserved?: { readonly room: number; readonly bytes: number };

  constructor(
    private readonly ort: Ort,
    private readonly index: number,
  ) {
    const major = [0];
    this.cuda.cudaSetDevice(index);
    this.stream = made((into) => this.cuda.cudaStreamCreateWithFlags(into, NON_BLOCKING));
    this.cuda.cudaDeviceGetAttribute(major, COMPUTE_CAPABILITY_MAJOR, index);
    this.hasBfloat16 = major[0]! >= AMPERE;

    const { api, env } = ort;
    this.operators = defineOperators(ort, 'CUDAExecutionProvider', attentionOperators(this.cuda, this.stream));
    this.queued = api.CreateRunOptions();
    api.AddRunConfigEntry(this.queued, 'disable_synchronize_execution_providers', '1');
    this.memoryInfo = api.CreateMemoryInfo('Cuda', ARENA, index, 0);
    const arena = api.CreateArenaCfgV2(
      ['arena_extend_strategy', 'max_dead_bytes_per_chunk'],
      BigUint64Array.of(SAME_AS_REQUESTED, SPLIT_BYTES),
      2,
    );
    api.CreateAndRegisterAllocatorV2(env, 'CUDAExecutionProvider', this.memoryInfo, arena, ...pairs({}));

    const session = new Session(ort, this, toOnnx({ y: input('x', []).neg() }), { threads: 1 });
    this.pool = api.CreateAllocator(session.handle, this.memoryInfo);
    // A block that was last used on a stream is kept from what names none, such as a `Scan`'s sums, so the pool would grow with each layer.
    ort.shareWithoutStreams(this.pool, api.CreateMemoryInfo('Cuda', UNPOOLED, index, 0));
    const [value, options] = [
      ort.view(this.memoryInfo, this.allocate(4), 4, { shape: [], dtype: 'float32' }),
      shrinking(ort, `gpu:${index}`),
    ];
    this.emptyPool = () => {
      session.run(() => value, [['y', { value }]], options).forEach(ort.release.Value);
      [this.isPoolEmpty, this.reserved] = [true, undefined];
    };
  }

  attach(options: Pointer, tf32: boolean): void {
    const { api, release } = this.ort;
    const settings = api.CreateCUDAProviderOptions();
    api.UpdateCUDAProviderOptions(settings, ...pairs({ device_id: this.index, use_tf32: Number(tf32) }));
    api.UpdateCUDAProviderOptionsWithValue(settings, 'user_compute_stream', this.stream);
    api.SessionOptionsAppendExecutionProvider_CUDA_V2(options, settings);
    release.CUDAProviderOptions(settings);
    api.AddCustomOpDomain(options, this.operators);
  }

  record(queue: (options: Pointer) => void): Recording | undefined {
    try {
      return record(this.cuda, this.stream, () => queue(this.queued));
    } catch (error) {
      process.emitWarning(`decoding is slower, since its step cannot be recorded as a CUDA graph: ${messageOf(error)}`);
      // CUDA keeps a failed capture's error until it is asked for, and the runtime would take it for the next run's.
      attempt(this.cuda.cudaGetLastError);
      return undefined;
    }
  }

  reserve(room: number): void {
    if (room <= (this.reserved?.room ?? 0)) return;
    if (!this.isPoolEmpty) this.emptyPool();
    const bytes = Math.floor(Math.min(RESERVE * room, this.memory().free - DRIVER_BYTES));
    const { api } = this.ort;
    if (bytes > 0) api.AllocatorFree(this.pool, api.AllocatorAlloc(this.pool, bytes));
    [this.isPoolEmpty, this.reserved] = [false, { room, bytes: this.ort.pooledBytes(this.pool) }];
  }

  afterRun(repeats: boolean): void {
    this.isPoolEmpty = false;
    if (repeats) return;
    const { free, total } = this.memory();
    if (free < LEAST_FREE * total && this.ort.pooledBytes(this.pool) > (this.reserved?.bytes ?? 0)) this.emptyPool();
  }

  hasFree(bytes: number): boolean {
    return this.memory().free - bytes >= DRIVER_BYTES;
  }

  allocate(bytes: number): Pointer {
    if (!this.isPoolEmpty && !this.hasFree(bytes)) this.emptyPool();
    return made((into) => this.cuda.cudaMalloc(into, Math.max(bytes, 1)));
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

  private memory(): { free: number; total: number } {
    const [free, total] = [[0], [0]];
    this.cuda.cudaMemGetInfo(free, total);
    this.peakBytes = Math.max(this.peakBytes, Number(total[0]) - Number(free[0]));
    return { free: Number(free[0]), total: Number(total[0]) };
  }
}
