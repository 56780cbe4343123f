import ort from 'onnxruntime-node';
import { compact, type Form } from '../tensor/compact.js';
import { elementCount, type FloatData, type TensorData } from '../tensor/data.js';
import { readTensor, writeTensors, type StoredTensor } from '../tensor/safetensors.js';
import { inTurn } from '../turns.js';
import { appended, excerpts } from './cache.js';
import { DEVICE_NAMES } from './devices.js';
import { sharesHeap } from './heap.js';
import { asGraph, openPacked, openSession, type Graph } from './session.js';
import { SharedSession } from './shared-session.js';
import { LARGE_MODEL_BYTES, type Backend, type Bindings, type Call, type Device, type GraphKind, type RuntimeSettings } from './types.js';

function toOrt({ data, shape }: TensorData): ort.Tensor {
  if (data instanceof Float32Array) return new ort.Tensor('float32', data, shape);
  if (data instanceof Uint16Array) return new ort.Tensor('float16', data, shape);
  return data instanceof Int32Array ? new ort.Tensor('int32', data, shape) : new ort.Tensor('uint8', data, shape);
}

/**
 * The backend itself, on ONNX Runtime. It holds every tensor in host memory, where the CPU's graphs read them in place.
 * It blocks the event loop: `BackendProcess` gives it a process.
 */
export class Runtime implements Backend {
  readonly device: Device;
  readonly description: string;
  private readonly held = new Map<string, FloatData>();
  private readonly frozen = new Map<string, TensorData>();
  private readonly graphs: Graph[] = [];
  private readonly shared: SharedSession;
  private readonly turn = inTurn();
  private weightBytes = 0;

  constructor(private readonly settings: RuntimeSettings) {
    this.device = settings.device ?? 'cpu';
    this.description = DEVICE_NAMES[this.device];
    this.shared = new SharedSession(settings, this.frozen);
  }

  private get(name: string): FloatData {
    const tensor = this.held.get(name);
    if (!tensor) throw new Error(`the backend holds no tensor named ${name}`);
    return tensor;
  }

  private async hold<T>(sources: Readonly<Record<string, T>>, make: (source: T) => FloatData): Promise<void> {
    for (const [name, source] of Object.entries(sources)) this.held.set(name, make(source));
  }

  async read(tensors: Readonly<Record<string, StoredTensor>>, form: Form = 'float32'): Promise<void> {
    if (form === 'float32') return this.hold(tensors, readTensor);
    for (const [name, stored] of Object.entries(tensors)) {
      for (const part of compact(name, readTensor(stored), form)) this.frozen.set(...part);
    }
  }

  put(tensors: Readonly<Record<string, FloatData>>): Promise<void> {
    return this.hold(tensors, (tensor) => tensor);
  }

  zero(shapes: Readonly<Record<string, readonly number[]>>): Promise<void> {
    return this.hold(shapes, (shape) => ({ shape, data: new Float32Array(elementCount(shape)) }));
  }

  alias(names: Bindings): Promise<void> {
    return this.hold(names, (name) => this.get(name));
  }

  async write(...[file, tensors, options]: Parameters<Backend['write']>): Promise<void> {
    writeTensors(file, new Map(Object.entries(tensors).map(([name, held]) => [name, this.get(held)])), options);
  }

  async add(tensors: Readonly<Record<string, StoredTensor>>): Promise<void> {
    for (const [name, stored] of Object.entries(tensors)) {
      const [sum, { data }] = [readTensor(stored), this.get(name)];
      for (let i = 0; i < data.length; i++) sum.data[i]! += data[i]!;
      this.held.set(name, sum);
    }
  }

  async freezeExcept(names: readonly string[]): Promise<void> {
    for (const [name, tensor] of this.held) this.frozen.set(name, tensor);
    this.weightBytes = [...this.frozen.values()].reduce((total, { data }) => total + data.byteLength, 0);
    for (const name of names) this.frozen.delete(name);
  }

  async compile(model: Uint8Array, kind?: GraphKind): Promise<number> {
    if (this.device !== 'cpu' && kind !== 'host') return this.graphs.push(this.shared.add(model)) - 1;
    const cpu = { threads: this.settings.threads, arena: !sharesHeap(this.weightBytes) };
    const session = await (kind === 'narrow' ? openPacked(model, this.frozen, cpu) : openSession(model, cpu));
    const graph = asGraph(session, this.weightBytes > LARGE_MODEL_BYTES);
    return this.graphs.push(graph) - 1;
  }

  /** Each run waits for the one before, since it may read what that one keeps: a gradient sum, for one. */
  run(graph: number, calls: readonly Call[]): Promise<Record<string, FloatData>[]> {
    return this.turn(async () => {
      const results = [];
      for (const call of calls) results.push(await this.call(this.graphs[graph]!, call));
      return results;
    });
  }

  private async call(graph: Graph, call: Call): Promise<Record<string, FloatData>> {
    const { bind = {}, keep = {}, append, fetch = [], flat = false } = call;
    const feeds = { ...call.feeds };
    // All that a GPU's graph is fed crosses the bus.
    if (append && this.device !== 'cpu') {
      const { indices, of } = excerpts(feeds[append.readBy]!);
      feeds[append.readBy] = indices;
      for (const cache of Object.values(append.into)) feeds[cache] = of(this.get(cache));
    }
    const outputs = await graph((name) => {
      const tensor = feeds[name] ?? this.frozen.get(bind[name] ?? name) ?? this.get(bind[name] ?? name);
      return toOrt(flat && !feeds[name] ? { shape: [tensor.data.length], data: tensor.data } : tensor);
    });
    const output = (name: string): FloatData => ({ shape: outputs(name).dims, data: outputs(name).data as Float32Array });

    for (const [name, held] of Object.entries(keep)) {
      this.held.set(held, flat ? { shape: this.get(held).shape, data: output(name).data } : output(name));
    }
    for (const [name, held] of Object.entries(append?.into ?? {})) this.held.set(held, appended(this.get(held), output(name), append!.at));
    return Object.fromEntries(fetch.map((name) => [name, output(name)]));
  }
}
