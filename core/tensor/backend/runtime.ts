// The backend itself, on ONNX Runtime's C API. The same code serves every device: only its `Provider` differs.
// It blocks the event loop, so `BackendProcess` gives it a process.
import koffi from 'koffi';
import isEqual from 'lodash/isEqual.js';
import mapValues from 'lodash/mapValues.js';
import { byteCount, bytesOf, elementCount, tensorIn, type Feeds, type FloatData, type TensorData, type TensorType } from '../data.js';
import { compact, type Form } from '../quantization.js';
import { readInto, readTensor, storedType, writeTensor, type StoredTensor } from '../safetensors.js';
import {
  LARGE_MODEL_BYTES, type Backend, type Bindings, type Call, type CompileOptions, type Device, type RuntimeSettings,
} from './backend.js';
import { hostMemory, Ort, type Pointer } from './c-api.js';
import { CudaProvider } from './cuda.js';
import { DEVICE_NAMES } from './devices.js';
import { shareHeap } from './heap.js';
import { cudaLibrary } from './libraries.js';
import { roundedName, withConstants } from './prepack.js';
import { hostProvider, type Provider, type Recording } from './provider.js';
import { Session, shrinking, type Destination } from './session.js';
import { WebGpuProvider } from './webgpu.js';

/** A tensor on the device. One that is not lasting is a run's output, and may lie in the runtime's pool. */
interface Held extends TensorType {
  readonly value: Pointer;
  readonly address: Pointer;
  readonly isLasting: boolean;
  readonly isPooled?: boolean;
}

const sameType = (a: TensorType, b: TensorType): boolean => a.dtype === b.dtype && isEqual(a.shape, b.shape);

const mallopt = (option: number, value: number): void => koffi.load('libc.so.6').func('int mallopt(int, int)')(option, value);

function providerOf(ort: Ort, device: Device, index: number): Provider {
  if (device === 'cuda') return new CudaProvider(ort, index);
  return device === 'webgpu' ? new WebGpuProvider(ort) : hostProvider(ort, device, index);
}

export class Runtime implements Backend {
  readonly device: Device;
  readonly description: string;
  readonly traffic = { toDevice: 0, fromDevice: 0 };
  readonly provider: Provider;
  private readonly ort: Ort;
  private readonly host: Provider;
  private readonly held = new Map<string, Held>();
  private readonly sessions: Session[] = [];
  private readonly shrink: Pointer;
  /** Of the tensors that came from the host. */
  private readonly weightBytes = new Map<string, number>();
  /** It has the addresses of held tensors and of the pool's free memory, so it is dropped whenever either may change. */
  private recorded?: { readonly graph: number; readonly recording: Recording };
  private readonly unrecordable = new Set<number>();

  constructor(private readonly settings: RuntimeSettings) {
    this.device = settings.device ?? 'cpu';
    this.description = DEVICE_NAMES[this.device];
    this.ort = Ort.load(this.device === 'cuda' ? cudaLibrary() : undefined);
    this.host = hostProvider(this.ort, 'cpu');
    this.provider = providerOf(this.ort, this.device, settings.index ?? 0);
    this.shrink = shrinking(this.ort, 'cpu:0');
  }

  async read(tensors: Readonly<Record<string, StoredTensor>>, form: Form = 'float32'): Promise<void> {
    for (const [name, stored] of Object.entries(tensors)) {
      const dtype = storedType(stored);
      if (form === 'float32' || form === dtype) this.fill(name, { shape: stored.shape, dtype: form }, (into) => readInto(stored, into));
      else for (const part of compact(name, readTensor(stored), form)) this.set(...part);
    }
  }

  async put(tensors: Feeds): Promise<void> {
    for (const entry of Object.entries(tensors)) this.set(...entry);
  }

  async write(...[places]: Parameters<Backend['write']>): Promise<void> {
    for (const [name, place] of places) {
      const held = this.get(name);
      this.onHost(held, (address, tensor) => {
        if (address !== held.address) this.provider.download(held.address, address, byteCount(held));
        writeTensor(place, tensor);
      });
      this.count('fromDevice', held);
    }
  }

  async zero(tensors: Readonly<Record<string, TensorType>>): Promise<void> {
    for (const [name, type] of Object.entries(tensors)) this.provider.zero(this.lasting(name, type).address, byteCount(type));
  }

  async copy(names: Bindings): Promise<void> {
    for (const [name, source] of Object.entries(names)) {
      const held = this.get(source);
      this.provider.copy(held.address, this.lasting(name, held).address, byteCount(held));
    }
  }

  async grow(names: readonly string[], rows: number): Promise<void> {
    for (const name of names) {
      const old = this.get(name);
      const larger = this.allocate({ shape: old.shape.with(0, rows), dtype: old.dtype });
      this.provider.zero(larger.address, byteCount(larger));
      this.provider.copy(old.address, larger.address, byteCount(old));
      this.replace(name, larger);
    }
  }

  async free(names: readonly string[]): Promise<void> {
    for (const name of names) this.replace(name, undefined);
  }

  async compile(bytes: Uint8Array, { frozen = [], inIntegers, tf32 }: CompileOptions = {}): Promise<number> {
    const { provider, ort } = this;
    const packs = provider.memoryInfo === ort.hostInfo && frozen.length > 0;
    const { model, constants, rounded } = packs
      ? withConstants(bytes, new Map(frozen.map((name) => [name, this.get(name)])), inIntegers)
      : { model: provider.adapt?.(bytes) ?? bytes, constants: [], rounded: [] };
    for (const name of rounded.filter((matrix) => !this.held.has(roundedName(matrix)))) {
      this.onHost(this.get(name), (_, matrix) => {
        for (const part of compact(roundedName(name), matrix as FloatData, 'int8')) this.set(...part);
      });
    }
    const session = new Session(ort, provider, model, {
      // A GPU's graphs leave the host only sizes to work out.
      threads: this.device === 'cuda' ? 1 : this.settings.threads,
      arena: !(this.device === 'cpu' && shareHeap(this.modelBytes(), mallopt)),
      tf32,
      files: constants.map((name, at) => ({ name: String(at), address: this.get(name).address, bytes: byteCount(this.get(name)) })),
    });
    return this.sessions.push(session) - 1;
  }

  async run(calls: readonly Call[]): Promise<Record<string, TensorData>[]> {
    const shrinks = this.device === 'cpu' && this.modelBytes() > LARGE_MODEL_BYTES;
    return calls.map((call) => {
      if (call.room) this.provider.reserve?.(call.room);
      const results = call.replays && this.replay(call) ? {} : this.call(call, shrinks && !call.repeats ? this.shrink : undefined);
      if (call.room || !call.repeats) this.dropRecording();
      this.provider.afterRun?.(call.repeats ?? false);
      return results;
    });
  }

  /** False if the device cannot record this call. */
  private replay({ feeds = {}, ...call }: Call): boolean {
    const { provider, unrecordable } = this;
    if (!provider.record || this.settings.replays === false || unrecordable.has(call.graph)) return false;
    const places = mapValues(feeds, (_, name) => `fed:${name}`);
    for (const [name, tensor] of Object.entries(feeds)) this.set(places[name]!, tensor);
    if (this.recorded?.graph !== call.graph) {
      this.dropRecording();
      const recording = provider.record((options) => this.call({ ...call, bind: { ...call.bind, ...places } }, options));
      if (recording) this.recorded = { graph: call.graph, recording };
      else unrecordable.add(call.graph);
    }
    this.recorded?.recording.replay();
    return this.recorded !== undefined;
  }

  private dropRecording(): void {
    this.recorded?.recording.release();
    this.recorded = undefined;
  }

  private call(
    { graph, feeds = {}, bind = {}, inPlace = {}, keep = {}, fetch = [], flat, room }: Call,
    options?: Pointer,
  ): Record<string, TensorData> {
    const { ort, provider, host } = this;
    const [values, addresses] = [new Set<Pointer>(), [] as Pointer[]];
    const temporary = (value: Pointer): Pointer => (values.add(value), value);
    const fed = (tensor: TensorData): Pointer => {
      // A copy, since V8 may move a small array, and one from another process need not be aligned.
      const [bytes, address] = [bytesOf(tensor), host.allocate(tensor.data.byteLength)];
      addresses.push(address);
      new Uint8Array(hostMemory(address, bytes.length)).set(bytes);
      this.count('toDevice', tensor);
      return temporary(ort.view(ort.hostInfo, address, bytes.length, tensor));
    };
    const valueOf = (name: string): Pointer => {
      const held = this.get(name);
      if (!flat) return held.value;
      return temporary(
        ort.view(provider.memoryInfo, held.address, byteCount(held), { shape: [elementCount(held.shape)], dtype: held.dtype }),
      );
    };

    try {
      const kept = Object.entries(keep);
      const destinations: [string, Destination][] = [
        ...fetch.map((name): [string, Destination] => [name, { memoryInfo: ort.hostInfo }]),
        ...kept.map(([name]): [string, Destination] => [name, { memoryInfo: provider.memoryInfo }]),
        ...Object.entries(inPlace).map(([name, held]): [string, Destination] => [name, { value: valueOf(held) }]),
      ];
      // What a run replaces is freed first, so that the run can use its memory.
      for (const [, name] of kept) if (this.held.get(name)?.isLasting === false) this.replace(name, undefined);
      const input = (name: string): Pointer => (Object.hasOwn(feeds, name) ? fed(feeds[name]!) : valueOf(bind[name] ?? name));
      const outputs = this.sessions[graph]!.run(input, destinations, options).map(temporary);

      kept.forEach(([, name], at) => {
        const value = outputs[fetch.length + at]!;
        const [made, old] = [{ ...ort.typeOf(value), value, address: ort.api.GetTensorMutableData(value) }, this.held.get(name)];
        if (old && byteCount(old) !== byteCount(made)) throw new Error(`an output does not fit the tensor ${name}`);
        // Left in the pool, it would keep all that was reserved from being given back.
        if (!old && room && provider.hasFree?.(byteCount(made))) this.replace(name, { ...this.allocate(made), isLasting: false });
        if (this.held.has(name)) provider.copy(made.address, this.get(name).address, byteCount(made));
        else if (values.delete(value)) this.replace(name, { ...made, isLasting: false, isPooled: true });
      });
      return Object.fromEntries(
        fetch.map((name, at) => {
          const type = ort.typeOf(outputs[at]!);
          this.count('fromDevice', type);
          return [name, tensorIn(hostMemory(ort.api.GetTensorMutableData(outputs[at]), byteCount(type)).slice(0), type)];
        }),
      );
    } finally {
      values.forEach((value) => ort.release.Value(value));
      addresses.forEach(host.free);
    }
  }

  private get(name: string): Held {
    const tensor = this.held.get(name);
    if (!tensor) throw new Error(`the backend holds no tensor named ${name}`);
    return tensor;
  }

  private allocate({ shape, dtype }: TensorType): Held {
    const bytes = byteCount({ shape, dtype });
    const address = this.provider.allocate(bytes);
    return { shape, dtype, address, value: this.ort.view(this.provider.memoryInfo, address, bytes, { shape, dtype }), isLasting: true };
  }

  private replace(name: string, tensor: Held | undefined): void {
    this.dropRecording();
    const old = this.held.get(name);
    if (old) this.ort.release.Value(old.value);
    if (old && !old.isPooled) this.provider.free(old.address);
    this.weightBytes.delete(name);
    if (tensor) this.held.set(name, tensor);
    else this.held.delete(name);
  }

  /** The lasting tensor of this name and type, which is made if need be. Its values are then arbitrary. */
  private lasting(name: string, type: TensorType): Held {
    const old = this.held.get(name);
    if (old?.isLasting && sameType(old, type)) return old;
    this.replace(name, undefined);
    this.replace(name, this.allocate(type));
    return this.get(name);
  }

  /** Lends host memory of a held tensor's size: its own, if it lies there. */
  private onHost(held: Held, work: (address: Pointer, tensor: TensorData) => void): void {
    const isThere = this.provider.memoryInfo === this.ort.hostInfo;
    const address = isThere ? held.address : this.host.allocate(byteCount(held));
    try {
      work(address, tensorIn(hostMemory(address, byteCount(held)), held));
    } finally {
      if (!isThere) this.host.free(address);
    }
  }

  private fill(name: string, type: TensorType, write: (into: TensorData) => void): void {
    const held = this.lasting(name, type);
    this.onHost(held, (address, tensor) => {
      write(tensor);
      if (address !== held.address) this.provider.upload(address, held.address, byteCount(held));
    });
    this.weightBytes.set(name, byteCount(held));
    this.count('toDevice', held);
  }

  private set(name: string, tensor: TensorData): void {
    this.fill(name, tensor, (into) => bytesOf(into).set(bytesOf(tensor)));
  }

  private modelBytes(): number {
    let total = 0;
    for (const bytes of this.weightBytes.values()) total += bytes;
    return total;
  }

  private count(direction: keyof Runtime['traffic'], type: TensorType): void {
    if (this.device !== 'cpu') this.traffic[direction] += byteCount(type);
  }
}
