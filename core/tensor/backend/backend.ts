// The contract between the model's code and a device: a `Backend` holds named tensors, and runs ONNX graphs on them.
import { RecipeError } from '../../base/errors.js';
import type { Feeds, TensorData, TensorType } from '../data.js';
import type { Form } from '../quantization.js';
import type { StoredTensor } from '../safetensors.js';

export type Device = 'cpu' | 'cuda' | 'webgpu' | 'dml' | 'coreml';

/** Pairs a graph's inputs or outputs (the keys) with tensors that the backend holds (the values). */
export type Bindings = Readonly<Record<string, string>>;

/** One run of a graph. */
export interface Call {
  readonly graph: number;
  /** Inputs from the host. */
  readonly feeds?: Feeds;
  /** Held tensors to use as inputs. An input that is neither fed nor bound takes the held tensor of its own name. */
  readonly bind?: Bindings;
  /**
   * Outputs that are written straight into held tensors. The runtime does not know when one of those is an input too, so no node
   * but the one that writes it may read it.
   */
  readonly inPlace?: Bindings;
  /** Outputs to hold once the run is over. A lasting tensor of that name is overwritten, and keeps its address. */
  readonly keep?: Bindings;
  /** Outputs to send to the host. */
  readonly fetch?: readonly string[];
  /** Held tensors are seen as vectors, so one graph serves weights of every shape. */
  readonly flat?: boolean;
  /** A call much like it follows, so the memory that it used is not given back. */
  readonly repeats?: boolean;
  /** A device may record it, and replay that for those that follow. All such calls of a graph bind alike, and fetch nothing. */
  readonly replays?: boolean;
  /** The most bytes that the run is expected to have in use at once. */
  readonly room?: number;
}

export interface CompileOptions {
  /** Held tensors that never change, so that the graph may keep them in a faster arrangement. */
  readonly frozen?: readonly string[];
  /** On the CPU, products with those may round both factors to 8 bits. */
  readonly inIntegers?: boolean;
  /** Whether a float32 matmul may round its factors to TF32's 11 bits. */
  readonly tf32?: boolean;
}

/** The bytes that have crossed the bus. The CPU has none. */
export interface Traffic {
  readonly toDevice: number;
  readonly fromDevice: number;
}

/** The bytes of memory on the host, and on each GPU where that is known. */
export interface Capacity {
  readonly device: Device;
  readonly workers: number;
  readonly host: number;
  readonly gpu?: number;
  /** Whether it multiplies matrices of bfloat16. */
  readonly bfloat16?: boolean;
  /** Whether it has fused attention, which gave the stock operators' results when it was tried. */
  readonly fusedAttention?: boolean;
  /** Tells of a better device that was passed over. */
  readonly remark?: string;
  /** Why the device that was named does not work here. The rest is then what the settings state. */
  readonly fault?: string;
}

/** Above this many bytes of frozen matrices, a second copy of them costs more than it gains. */
export const MAX_PACKED_BYTES = 2.5 * 2 ** 30;
/** With more bytes of weights than this, the CPU's graphs give their memory back after each run. Below it, that would cost time. */
export const LARGE_MODEL_BYTES = 1e9;

/**
 * Holds named tensors on a device (weights, gradient sums, optimizer state, caches) and runs ONNX graphs on them.
 * Its methods take effect in the order in which they are called.
 */
export interface Backend {
  /** Known once it has started. */
  readonly device: Device;
  /** Where it runs, for the user: "the CPU", "CUDA, 4 workers". */
  readonly description: string;
  /** Running totals. */
  readonly traffic: Traffic;
  /** Further backends, each on a device of its own, that take a share of the work. */
  readonly peers?: readonly Backend[];
  /** It may be asked before the start. Without it, memory is taken to be endless. */
  capacity?(): Promise<Capacity>;
  /** Reads tensors from safetensors files and holds each under its key, in `form`. */
  read(tensors: Readonly<Record<string, StoredTensor>>, form?: Form): Promise<void>;
  /** Writes held tensors into their places in a file. */
  write(places: readonly (readonly [name: string, place: StoredTensor])[]): Promise<void>;
  put(tensors: Feeds): Promise<void>;
  zero(tensors: Readonly<Record<string, TensorType>>): Promise<void>;
  /** Holds a copy of each of the values under its key. */
  copy(names: Bindings): Promise<void>;
  /** Adds rows of zeros to these tensors, until their first axis has `rows`. */
  grow(names: readonly string[], rows: number): Promise<void>;
  /** Names that it does not hold are passed over. */
  free(names: readonly string[]): Promise<void>;
  /** Loads an ONNX model and returns its handle. */
  compile(model: Uint8Array, options?: CompileOptions): Promise<number>;
  /** Makes the calls in order, and returns what each fetched. */
  run(calls: readonly Call[]): Promise<Record<string, TensorData>[]>;
}

export interface RuntimeSettings {
  /** Default: `cpu`. */
  readonly device?: Device;
  /** Which of the machine's GPUs. */
  readonly index?: number;
  /** False: no call is replayed. */
  readonly replays?: boolean;
  /** 0 leaves the choice to the runtime. */
  readonly threads: number;
}

/** The backend's process died or stopped answering. All that it held is gone, but a new one can go on from a checkpoint. */
export class BackendLostError extends RecipeError {}
