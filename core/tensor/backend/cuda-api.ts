// The functions of NVIDIA's runtime and driver that are called here, through koffi. Each throws unless it succeeds.
import koffi from 'koffi';
import type { Pointer } from './c-api.js';
import { CUDA_DRIVER, CUDA_RUNTIME } from './libraries.js';

/** The runtime's names start with `cuda`, and the driver's with `cu`. */
export const FUNCTIONS = {
  cudaSetDevice: 'int',
  cudaDeviceGetAttribute: '_Out_ int *, int, int',
  cudaStreamCreateWithFlags: '_Out_ void **, uint32_t',
  cudaStreamSynchronize: 'void *',
  cudaMemGetInfo: '_Out_ size_t *, _Out_ size_t *',
  cudaMalloc: '_Out_ void **, size_t',
  cudaFree: 'void *',
  cudaMemsetAsync: 'void *, int, size_t, void *',
  cudaMemcpyAsync: 'void *, void *, size_t, int, void *',
  cudaGetLastError: '',

  cudaStreamBeginCapture: 'void *, int',
  cudaStreamEndCapture: 'void *, _Out_ void **',
  cudaGraphGetNodes: 'void *, void *, _Inout_ size_t *',
  cudaGraphNodeGetType: 'void *, _Out_ int *',
  cudaGraphMemcpyNodeGetParams: 'void *, void *',
  cudaGraphInstantiate: '_Out_ void **, void *, uint64_t',
  cudaGraphLaunch: 'void *, void *',
  cudaGraphDestroy: 'void *',
  cudaGraphExecDestroy: 'void *',

  cuModuleLoadData: '_Out_ void **, const char *',
  cuModuleGetFunction: '_Out_ void **, void *, const char *',
  cuFuncSetAttribute: 'void *, int, int',
  cuLaunchKernel: 'void *, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, void *, void *, void *',
};

export type Cuda = Readonly<Record<keyof typeof FUNCTIONS, (...args: unknown[]) => void>>;

/** CUDA's numbers for the directions of a copy. */
export const [HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE] = [1, 2, 3];

/** Without a reference to them, garbage collection would unload them. */
let libraries: Record<'runtime' | 'driver', ReturnType<typeof koffi.load>>;

export function loadCuda(): Cuda {
  libraries ??= { runtime: koffi.load(CUDA_RUNTIME), driver: koffi.load(CUDA_DRIVER) };
  // The driver's errors have the runtime's numbers.
  const errorText = libraries.runtime.func('const char *cudaGetErrorString(int)');
  const checked = Object.entries(FUNCTIONS).map(([name, args]) => {
    const native = libraries[name.startsWith('cuda') ? 'runtime' : 'driver'].func(`int ${name}(${args})`);
    const call = (...values: unknown[]): void => {
      const code = native(...values);
      if (code !== 0) throw new Error(`${name}: ${errorText(code)}`);
    };
    return [name, call];
  });
  return Object.fromEntries(checked);
}

/** The handle that `make` writes into its argument. */
export function made(make: (into: Pointer[]) => void): Pointer {
  const into = [0n];
  make(into);
  return into[0]!;
}
