// A loaded graph, and one run of it on tensors that are where they should be already.
import { LOG_LEVEL, type Ort, type Pointer } from './c-api.js';
import type { Provider } from './provider.js';

export interface SessionSettings {
  /** 0 leaves the choice to the runtime. */
  readonly threads: number;
  /** Whether it pools host memory by itself. Default: true. */
  readonly arena?: boolean;
  readonly tf32?: boolean;
  /** The host's memory that stands for each file of the model's external data. The session borrows it. */
  readonly files?: readonly { readonly name: string; readonly address: Pointer; readonly bytes: number }[];
  readonly config?: Readonly<Record<string, string>>;
}

/** A tensor to write an output into; or the memory in which the runtime is to make one. */
export type Destination = { readonly value: Pointer } | { readonly memoryInfo: Pointer };

const CONFIG = {
  'session.set_denormal_as_zero': '1',
  // Each session has its own threads. Left spinning, they take the cores from the next session and the browser.
  'session.force_spinning_stop': '1',
  'session.use_external_initializer_file_buffers_directly': '1',
  'session.prepack.enable_parallel': '1',
};

/** Run options that give the unused memory of a device's pool back, such as that of `cpu:0`. */
export function shrinking({ api }: Ort, device: string): Pointer {
  const options = api.CreateRunOptions();
  api.AddRunConfigEntry(options, 'memory.enable_memory_arena_shrinkage', device);
  return options;
}

export class Session {
  readonly handle: Pointer;
  readonly inputs: readonly string[];
  private readonly plain: Pointer;

  constructor(
    private readonly ort: Ort,
    provider: Pick<Provider, 'attach' | 'config'>,
    model: Uint8Array,
    { threads, arena = true, tf32 = false, files = [], config }: SessionSettings,
  ) {
    const { api } = ort;
    const options = api.CreateSessionOptions();
    try {
      api.SetIntraOpNumThreads(options, threads);
      api.SetSessionLogSeverityLevel(options, LOG_LEVEL);
      // Shapes change from call to call, so a memory pattern would only hold memory.
      api.DisableMemPattern(options);
      if (!arena) api.DisableCpuMemArena(options);
      for (const entry of Object.entries({ ...CONFIG, ...provider.config, ...config })) api.AddSessionConfigEntry(options, ...entry);
      if (files.length > 0) {
        const [addresses, sizes] = [
          BigUint64Array.from(files, ({ address }) => address),
          BigUint64Array.from(files, ({ bytes }) => BigInt(bytes)),
        ];
        api.AddExternalInitializersFromFilesInMemory(options, files.map(({ name }) => name), addresses, sizes, files.length);
      }
      provider.attach(options, tf32);
      this.handle = api.CreateSessionFromArray(ort.env, model, model.length, options);
    } finally {
      ort.release.SessionOptions(options);
    }
    this.inputs = ort.inputNames(this.handle);
    this.plain = api.CreateRunOptions();
  }

  /** Gives the outputs in the order of `outputs`, once the device has finished. The caller releases each. */
  run(input: (name: string) => Pointer, outputs: readonly (readonly [string, Destination])[], options = this.plain): Pointer[] {
    const { api, release } = this.ort;
    const binding = api.CreateIoBinding(this.handle);
    try {
      for (const name of this.inputs) api.BindInput(binding, name, input(name));
      for (const [name, place] of outputs) {
        if ('value' in place) api.BindOutput(binding, name, place.value);
        else api.BindOutputToDevice(binding, name, place.memoryInfo);
      }
      api.RunWithBinding(this.handle, options, binding);
      return this.ort.outputsOf(binding);
    } finally {
      release.IoBinding(binding);
    }
  }

  close(): void {
    this.ort.release.Session(this.handle);
  }
}
