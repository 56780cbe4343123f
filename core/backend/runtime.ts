import ort from 'onnxruntime-node';
import { RecipeError } from '../errors.js';
import { elementCount, type FloatData, type TensorData } from '../tensor/data.js';
import { readTensor, writeTensors, type StoredTensor } from '../tensor/safetensors.js';
import { inverseCdf } from './draw.js';
import type { Backend, BackendSettings, Bindings, Call, Draw, DrawRequest } from './types.js';

function toOrt({ data, shape }: TensorData): ort.Tensor {
  if (data instanceof Float32Array) return new ort.Tensor('float32', data, shape);
  return data instanceof Int32Array ? new ort.Tensor('int32', data, shape) : new ort.Tensor('uint8', data, shape);
}

/** `cache` with `rows` written from row `at` of its middle axis: in place, or in a larger copy. */
function appended(cache: FloatData, rows: FloatData, at: number): FloatData {
  const [heads, count, size] = rows.shape as [number, number, number];
  const oldCapacity = cache.shape[1]!;
  const capacity = at + count > oldCapacity ? Math.ceil(1.5 * (at + count)) : oldCapacity;
  const data = capacity === oldCapacity ? cache.data : new Float32Array(heads * capacity * size);
  for (let head = 0; head < heads; head++) {
    const start = head * oldCapacity * size;
    if (data !== cache.data) data.set(cache.data.subarray(start, start + at * size), head * capacity * size);
    data.set(rows.data.subarray(head * count * size, (head + 1) * count * size), (head * capacity + at) * size);
  }
  return { shape: [heads, capacity, size], data };
}

/**
 * The backend itself, on ONNX Runtime. Weights are inputs of every graph, which the runtime reads in place,
 * so sampling, scoring and training share one copy. It blocks the event loop: `BackendProcess` gives it a process.
 */
export class Runtime implements Backend {
  private readonly held = new Map<string, FloatData>();
  private readonly sessions: ort.InferenceSession[] = [];
  private lastRun: Promise<unknown> = Promise.resolve();

  constructor(private readonly settings: BackendSettings) {}

  private get(name: string): FloatData {
    const tensor = this.held.get(name);
    if (!tensor) throw new Error(`the backend holds no tensor named ${name}`);
    return tensor;
  }

  private async hold<T>(sources: Readonly<Record<string, T>>, make: (source: T) => FloatData): Promise<void> {
    for (const [name, source] of Object.entries(sources)) this.held.set(name, make(source));
  }

  read(tensors: Readonly<Record<string, StoredTensor>>): Promise<void> {
    return this.hold(tensors, readTensor);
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

  async compile(model: Uint8Array): Promise<number> {
    const session = await ort.InferenceSession.create(model, {
      executionProviders: ['cpu'],
      intraOpNumThreads: this.settings.threads,
      logSeverityLevel: 3,
      // Shapes change from call to call, so a memory pattern would only hold memory.
      enableMemPattern: false,
      // Each session has its own threads. Left spinning, they take the cores from the next session and the browser.
      extra: { session: { set_denormal_as_zero: '1', force_spinning_stop: '1' } },
    });
    return this.sessions.push(session) - 1;
  }

  /** Each run waits for the one before, since it may read what that one keeps: a gradient sum, for one. */
  run(graph: number, calls: readonly Call[]): Promise<Record<string, FloatData>[]> {
    const done = this.lastRun.then(async () => {
      const results = [];
      for (const call of calls) results.push(await this.call(this.sessions[graph]!, call));
      return results;
    });
    this.lastRun = done.catch(() => undefined);
    return done;
  }

  private async call(session: ort.InferenceSession, call: Call): Promise<Record<string, FloatData>> {
    const { feeds = {}, bind = {}, keep = {}, append = { at: 0, into: {} }, fetch = [], flat = false } = call;
    const inputs: Record<string, ort.Tensor> = {};
    for (const name of session.inputNames) {
      const tensor = feeds[name] ?? this.get(bind[name] ?? name);
      inputs[name] = toOrt(flat && !feeds[name] ? { shape: [tensor.data.length], data: tensor.data } : tensor);
    }
    const outputs = await session.run(inputs);
    const output = (name: string): FloatData => ({ shape: outputs[name]!.dims, data: outputs[name]!.data as Float32Array });

    for (const [name, held] of Object.entries(keep)) {
      this.held.set(held, flat ? { shape: this.get(held).shape, data: output(name).data } : output(name));
    }
    for (const [name, held] of Object.entries(append.into)) this.held.set(held, appended(this.get(held), output(name), append.at));
    return Object.fromEntries(fetch.map((name) => [name, output(name)]));
  }

  async draw({ from, draws, topK, topP }: DrawRequest): Promise<Draw[]> {
    const { shape, data } = this.get(from);
    const vocabulary = shape[1]!;
    let current: { row: number; pick: (uniform: number) => number } | undefined;
    return draws.map(({ row, uniform }) => {
      const logprobs = data.subarray(row * vocabulary, (row + 1) * vocabulary);
      if (current?.row !== row) current = { row, pick: inverseCdf(logprobs, topK, topP) };
      const token = current.pick(uniform);
      if (!Number.isFinite(logprobs[token])) {
        throw new RecipeError('the model gave logits that are not finite: its weights are damaged or have diverged');
      }
      return { token, logprob: logprobs[token]! };
    });
  }
}
