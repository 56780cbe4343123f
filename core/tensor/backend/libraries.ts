// The native libraries: ONNX Runtime itself; its CUDA provider, which is too large for the npm package; and NVIDIA's, which that needs.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { attempt } from '../../base/errors.js';
import type { DownloadOptions } from '../../base/http/download.js';
import { cacheFolder } from '../../base/paths.js';

/** That of onnxruntime-node. */
const VERSION = '1.31.1';
/** The provider and a runtime of the same build both come from this wheel. Nothing of Python is taken from it. */
const WHEEL = {
  project: 'onnxruntime-gpu',
  file: `onnxruntime_gpu-${VERSION}-cp311-cp311-manylinux_2_28_x86_64.whl`,
  sha256: 'e26c475fe361b2015f45b4b824bd13f0bb20204e59b62814e6f0acd5f3d491a6',
};
const LIBRARY = `libonnxruntime.so.${VERSION}`;
const PROVIDER = 'libonnxruntime_providers_cuda.so';
const FILES = [LIBRARY, PROVIDER, 'libonnxruntime_providers_shared.so'];
const FOLDER_IN_WHEEL = 'onnxruntime/capi/';

export const CUDA_DRIVER = 'libcuda.so.1';
export const CUDA_RUNTIME = 'libcudart.so.13';
/** What the provider loads, and where each comes from. */
const NVIDIA_LIBRARIES: Readonly<Record<string, string>> = {
  [CUDA_DRIVER]: "NVIDIA's driver, 580 or later",
  [CUDA_RUNTIME]: "CUDA 13's runtime",
  'libcublasLt.so.13': 'cuBLAS 13',
  'libcublas.so.13': 'cuBLAS 13',
  'libcurand.so.10': 'cuRAND',
  'libcudnn.so.9': 'cuDNN 9 for CUDA 13',
};

/** The library that onnxruntime-node ships for this system. */
export function shippedLibrary(): string {
  const names: Partial<Record<NodeJS.Platform, string>> = { win32: 'onnxruntime.dll', darwin: 'libonnxruntime.1.dylib' };
  const root = dirname(createRequire(import.meta.url).resolve('onnxruntime-node/package.json'));
  return join(root, 'bin', 'napi-v6', process.platform, process.arch, names[process.platform] ?? 'libonnxruntime.so.1');
}

export const INSTALL_COMMAND = 'recipe install cuda';
export const canHaveCuda = (): boolean => process.platform === 'linux' && process.arch === 'x64';
export const cudaFolder = (): string => join(cacheFolder(), `onnxruntime-cuda-${VERSION}`);
const hasProviderBeside = (library: string): boolean => existsSync(join(dirname(library), PROVIDER));
/** The runtime looks for its providers beside itself. onnxruntime-node's own install script, where it runs, puts one there too. */
export const cudaLibrary = (): string | undefined => [join(cudaFolder(), LIBRARY), shippedLibrary()].find(hasProviderBeside);
export const hasCudaProvider = (): boolean => cudaLibrary() !== undefined;

export async function installCuda(index: string | null, onProgress?: DownloadOptions['onProgress']): Promise<void> {
  const { unpackWheel } = await import('../../base/http/wheel.js');
  const wanted = (name: string): boolean => FILES.includes(name);
  await unpackWheel(WHEEL, FOLDER_IN_WHEEL, cudaFolder(), { index, wanted, onProgress });
}

/** Says which of NVIDIA's libraries do not load, and how to get them. Undefined if all do. */
export async function missingLibraries(): Promise<string | undefined> {
  const { default: koffi } = await import('koffi');
  const missing = Object.entries(NVIDIA_LIBRARIES).filter(([name]) => !attempt(() => koffi.load(name)));
  if (missing.length === 0) return undefined;
  return [
    "these of NVIDIA's libraries are missing:",
    ...missing.map(([name, source]) => `  ${name} (${source})`),
    'install them, or put their folders on LD_LIBRARY_PATH: PyTorch for CUDA 13 brings all but the driver, in site-packages/nvidia/*/lib',
  ].join('\n  ');
}
