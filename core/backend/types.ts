import { RecipeError } from '../errors.js';
import type { Form } from '../tensor/compact.js';
import type { Feeds, FloatData } from '../tensor/data.js';
import type { StoredTensor, StoredType } from '../tensor/safetensors.js';

export type Device = 'cpu' | 'cuda' | 'webgpu' | 'dml' | 'coreml';

/** `host`: it runs on the CPU, beside the tensors that it changes. `narrow`: it multiplies few rows at a time by the weights. */
export type GraphKind = 'host' | 'narrow';

/** Pairs a graph's inputs or outputs (the keys) with tensors that the backend holds (the values). */
export type Bindings = Readonly<Record<string, string>>;

export interface Call {
  readonly feeds?: Feeds;
  /** Held tensors to use as inputs. An input that is neither fed nor bound takes the held tensor of its own name. */
  readonly bind?: Bindings;
  /** Outputs to hold. */
  readonly keep?: Bindings;
  /**
   * Outputs of shape [heads, tokens, size] to write into held caches from row `at`. A cache grows as needed.
   * The graph reads only those rows of the caches that the feed `readBy` lists.
   */
  readonly append?: { readonly at: number; readonly into: Bindings; readonly readBy: string };
  /** Outputs to return. */
  readonly fetch?: readonly string[];
  /** Bound tensors are seen as vectors and keep their shape when replaced, so one graph serves weights of every shape. */
  readonly flat?: boolean;
}

/** The bytes of memory on the host, and on each GPU where that is known. */
export interface Capacity {
  readonly device: Device;
  readonly workers: number;
  readonly host: number;
  readonly gpu?: number;
  /** Tells of a better device that was passed over. */
  readonly remark?: string;
}

/** Above this many bytes of frozen matrices, a second copy of them costs more than it gains. */
export const MAX_PACKED_BYTES = 2.5 * 2 ** 30;
/** With more bytes of weights than this, the CPU's graphs give their memory back after each run. Below it, that would cost time. */
export const LARGE_MODEL_BYTES = 1e9;

/** Holds named float tensors (weights, gradient sums, optimizer state, caches) and runs ONNX graphs on them. */
export interface Backend {
  /** Known once it has started. */
  readonly device: Device;
  /** Where it runs, for the user: "the CPU", "CUDA, 4 workers". */
  readonly description: string;
  /** Further backends, each on a device of its own, that take a share of the work. */
  readonly peers?: readonly Backend[];
  /** It may be asked before the start. Without it, memory is taken to be endless. */
  capacity?(): Promise<Capacity>;
  /** Reads tensors from safetensors files and holds each under its key. In a `form` other than float32, only graphs can use them. */
  read(tensors: Readonly<Record<string, StoredTensor>>, form?: Form): Promise<void>;
  write(file: string, tensors: Bindings, options?: { dtype?: StoredType; metadata?: Readonly<Record<string, string>> }): Promise<void>;
  put(tensors: Readonly<Record<string, FloatData>>): Promise<void>;
  zero(shapes: Readonly<Record<string, readonly number[]>>): Promise<void>;
  /** Gives held tensors (the values) a second name. No copy is made: `keep` replaces a tensor and never changes it. */
  alias(names: Bindings): Promise<void>;
  /** Adds tensors of safetensors files to the held ones that their keys name. */
  add(tensors: Readonly<Record<string, StoredTensor>>): Promise<void>;
  /** Promises that all it now holds, but for these, will never change or be rebound. Those tensors can then stay on the device. */
  freezeExcept(names: readonly string[]): Promise<void>;
  /** Loads an ONNX model and returns its handle. */
  compile(model: Uint8Array, kind?: GraphKind): Promise<number>;
  /** Makes the calls in order, and returns what each fetched. */
  run(graph: number, calls: readonly Call[]): Promise<Record<string, FloatData>[]>;
}

export interface RuntimeSettings {
  /** Default: `cpu`. */
  readonly device?: Device;
  /** Which of the machine's GPUs. */
  readonly index?: number;
  /** 0 leaves the choice to the runtime. */
  readonly threads: number;
  /** Whether a session pools host memory by itself. Default: true. */
  readonly arena?: boolean;
}

/** The backend's process died or stopped answering. All that it held is gone, but a new one can go on from a checkpoint. */
export class BackendLostError extends RecipeError {}
