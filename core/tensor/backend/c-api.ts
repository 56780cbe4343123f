// ONNX Runtime's C API, through koffi. The API is a table of function pointers that only ever grows, so a slot's number never changes.
// Node's own binding cannot keep a tensor on a GPU between runs, and has no bfloat16.
import koffi from 'koffi';
import type { DataType, TensorType } from '../data.js';
import { TYPES } from '../onnx.js';
import { shippedLibrary } from './libraries.js';

export type Pointer = bigint;

const API_VERSION = 23;
/** Errors reach the caller as exceptions, so the log keeps to what is fatal. */
export const LOG_LEVEL = Number(process.env['RECIPE_RUNTIME_LOG'] ?? 4);

// Loading a model recurses deeply, on a stack of koffi's. Its size can be set only before any library is loaded.
koffi.config({ ...koffi.config(), sync_stack_size: 2 ** 23 });

/** A last argument `out` or `count` becomes the function's result. */
const ARGUMENTS = {
  ptr: 'void *',
  str: 'const char *',
  strs: 'const char **',
  paths: process.platform === 'win32' ? 'const char16_t **' : 'const char **',
  int: 'int',
  size: 'size_t',
  out: koffi.out('void **'),
  count: koffi.out('size_t *'),
  code: koffi.out('int *'),
};

/** These return a status, which becomes an exception. */
const CHECKED = {
  CreateEnv: [3, 'int str out'],
  DisableTelemetryEvents: [6, 'ptr'],
  CreateSessionFromArray: [8, 'ptr ptr size ptr out'],
  CreateSessionOptions: [10, 'out'],
  DisableMemPattern: [17, 'ptr'],
  DisableCpuMemArena: [19, 'ptr'],
  SetSessionLogSeverityLevel: [22, 'ptr int'],
  SetIntraOpNumThreads: [24, 'ptr int'],
  CreateCustomOpDomain: [26, 'str out'],
  CustomOpDomain_Add: [27, 'ptr ptr'],
  AddCustomOpDomain: [28, 'ptr ptr'],
  SessionGetInputCount: [30, 'ptr count'],
  SessionGetInputName: [36, 'ptr size ptr out'],
  CreateRunOptions: [39, 'out'],
  CreateTensorWithDataAsOrtValue: [49, 'ptr ptr size ptr size int out'],
  GetTensorMutableData: [51, 'ptr out'],
  GetTensorElementType: [60, 'ptr code'],
  GetDimensionsCount: [61, 'ptr count'],
  GetDimensions: [62, 'ptr ptr size'],
  GetTensorTypeAndShape: [65, 'ptr out'],
  CreateMemoryInfo: [68, 'str int int int out'],
  AllocatorAlloc: [75, 'ptr size out'],
  AllocatorFree: [76, 'ptr ptr'],
  GetAllocatorWithDefaultOptions: [78, 'out'],
  KernelContext_GetInput: [90, 'ptr size out'],
  KernelContext_GetOutput: [91, 'ptr size ptr size out'],
  AddSessionConfigEntry: [130, 'ptr str str'],
  CreateAllocator: [131, 'ptr ptr out'],
  RunWithBinding: [133, 'ptr ptr ptr'],
  CreateIoBinding: [134, 'ptr out'],
  BindInput: [136, 'ptr str ptr'],
  BindOutput: [137, 'ptr str ptr'],
  BindOutputToDevice: [138, 'ptr str ptr'],
  GetBoundOutputValues: [140, 'ptr ptr out count'],
  CreateArenaCfgV2: [164, 'strs ptr size out'],
  AddRunConfigEntry: [165, 'ptr str str'],
  RegisterAllocator: [176, 'ptr ptr'],
  UnregisterAllocator: [177, 'ptr ptr'],
  SessionOptionsAppendExecutionProvider_CUDA_V2: [204, 'ptr ptr'],
  CreateCUDAProviderOptions: [205, 'out'],
  UpdateCUDAProviderOptions: [206, 'ptr strs strs size'],
  SessionOptionsAppendExecutionProvider: [216, 'ptr str strs strs size'],
  CreateAndRegisterAllocatorV2: [259, 'ptr str ptr ptr strs strs size'],
  UpdateCUDAProviderOptionsWithValue: [263, 'ptr str ptr'],
  AddExternalInitializersFromFilesInMemory: [279, 'ptr paths ptr ptr size'],
  AllocatorGetStats: [319, 'ptr out'],
  CopyTensors: [386, 'ptr ptr ptr ptr size'],
} as const;

const RELEASES = {
  Status: 93,
  Session: 95,
  Value: 96,
  TensorTypeAndShapeInfo: 99,
  SessionOptions: 100,
  IoBinding: 135,
  CUDAProviderOptions: 208,
  KeyValuePairs: 300,
};
const [CREATE_STATUS, GET_ERROR_MESSAGE, GET_KEY_VALUE] = [0, 2, 297];
/** The code of an error of no special kind. */
const FAIL = 1;
/** Where the struct `OrtAllocator` has these functions. */
const ALLOCATOR = { Info: 24, AllocOnStream: 48 };

type Native = (...args: unknown[]) => Pointer;

/** Settings as the API takes them: keys, values, and their count. */
export function pairs(settings: Readonly<Record<string, string | number>>): [string[], string[], number] {
  return [Object.keys(settings), Object.values(settings).map(String), Object.keys(settings).length];
}

/** A loaded ONNX Runtime. A process has one. */
export class Ort {
  private static loaded?: Ort;
  readonly api: Readonly<Record<keyof typeof CHECKED, Native>>;
  readonly release: Readonly<Record<keyof typeof RELEASES, (handle: Pointer) => unknown>>;
  readonly env: Pointer;
  readonly hostInfo: Pointer;
  readonly hostAllocator: Pointer;
  /** The status with which an operator fails. */
  readonly failure: (message: string) => Pointer;
  private readonly valueOfKey: Native;
  /** Without a reference to it, garbage collection would unload it. */
  private readonly library: ReturnType<typeof koffi.load>;

  /** The first call says which library it is. */
  static load(path = shippedLibrary()): Ort {
    return (Ort.loaded ??= new Ort(path));
  }

  private constructor(path: string) {
    // Without it, the library reports its use to its maker, and keeps a device id and a store of events in the home folder.
    process.env['ORT_DISABLE_TELEMETRY'] = '1';
    this.library = koffi.load(path);
    const slot = (table: Pointer, index: number, result: string, args: Parameters<typeof koffi.proto>[3]): Native =>
      koffi.decode(koffi.decode(table, 8 * index, 'void *'), koffi.proto(result, args));
    const table = slot(this.library.func('void *OrtGetApiBase()')(), 0, 'void *', ['uint32_t'])(API_VERSION);
    const errorMessage = slot(table, GET_ERROR_MESSAGE, 'const char *', ['void *']);
    const createStatus = slot(table, CREATE_STATUS, 'void *', ['int', 'const char *']);
    this.failure = (message) => createStatus(FAIL, message);
    this.valueOfKey = slot(table, GET_KEY_VALUE, 'const char *', ['void *', 'const char *']);

    const releases = Object.entries(RELEASES).map(([name, index]) => [name, slot(table, index, 'void', ['void *'])]);
    this.release = Object.fromEntries(releases);
    const checked = Object.entries(CHECKED).map(([name, [index, signature]]) => {
      const native = slot(table, index, 'void *', signature.split(' ').map((word) => ARGUMENTS[word as keyof typeof ARGUMENTS]));
      const hasResult = /(out|count|code)$/.test(signature);
      const call = (...args: unknown[]): unknown => {
        const result = [null];
        const status = hasResult ? native(...args, result) : native(...args);
        if (!status) return result[0];
        const message = String(errorMessage(status));
        this.release.Status(status);
        throw new Error(message);
      };
      return [name, call];
    });
    this.api = Object.fromEntries(checked);

    this.env = this.api.CreateEnv(LOG_LEVEL, 'recipe');
    // Windows has a channel of its own.
    this.api.DisableTelemetryEvents(this.env);
    this.hostInfo = this.api.CreateMemoryInfo('Cpu', 0, 0, 0);
    this.hostAllocator = this.api.GetAllocatorWithDefaultOptions();
  }

  /** A tensor over memory that the caller owns. `info` says on which device that is. */
  view(info: Pointer, address: Pointer, bytes: number, { shape, dtype }: TensorType): Pointer {
    return this.api.CreateTensorWithDataAsOrtValue(
      info,
      address,
      bytes,
      BigInt64Array.from(shape, BigInt),
      shape.length,
      TYPES[dtype],
    );
  }

  typeOf(value: Pointer): TensorType {
    const info = this.api.GetTensorTypeAndShape(value);
    const sizes = new BigInt64Array(Number(this.api.GetDimensionsCount(info)));
    this.api.GetDimensions(info, sizes, sizes.length);
    const code = Number(this.api.GetTensorElementType(info));
    this.release.TensorTypeAndShapeInfo(info);
    return { shape: Array.from(sizes, Number), dtype: (Object.keys(TYPES) as DataType[]).find((key) => TYPES[key] === code)! };
  }

  /**
   * Has later sessions take their memory from `allocator` without naming a stream. `info` names its device, and must not speak of a pool:
   * the runtime registers no pool but its own.
   */
  shareWithoutStreams(allocator: Pointer, info: Pointer): void {
    koffi.encode(allocator, ALLOCATOR.AllocOnStream, 'void *', null);
    koffi.encode(allocator, ALLOCATOR.Info, 'void *', koffi.register(() => info, koffi.pointer(koffi.proto('void *', ['void *']))));
    this.api.UnregisterAllocator(this.env, info);
    this.api.RegisterAllocator(this.env, allocator);
  }

  /** The bytes that an allocator's pool has taken from the device. */
  pooledBytes(allocator: Pointer): number {
    const stats = this.api.AllocatorGetStats(allocator);
    const bytes = Number(this.valueOfKey(stats, 'TotalAllocated'));
    this.release.KeyValuePairs(stats);
    return bytes;
  }

  inputNames(session: Pointer): string[] {
    return Array.from({ length: Number(this.api.SessionGetInputCount(session)) }, (_, index) => {
      const text = this.api.SessionGetInputName(session, index, this.hostAllocator);
      const name = koffi.decode(text, 'char', -1) as string;
      this.api.AllocatorFree(this.hostAllocator, text);
      return name;
    });
  }

  /** The outputs of a binding's last run, in the order in which they were bound. The caller releases each. */
  outputsOf(binding: Pointer): Pointer[] {
    const list = [0n];
    const count = Number(this.api.GetBoundOutputValues(binding, this.hostAllocator, list));
    const values = Array.from(koffi.decode(list[0], 'void *', count) as ArrayLike<Pointer>);
    this.api.AllocatorFree(this.hostAllocator, list[0]);
    return values;
  }
}

/** The host's memory at an address, with no copy. It must not be used once that is freed. */
export function hostMemory(address: Pointer, bytes: number): ArrayBuffer {
  return bytes === 0 ? new ArrayBuffer(0) : koffi.view(address, bytes);
}
