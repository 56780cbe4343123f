// Builds stand-in.c under the names of NVIDIA's libraries. It needs gcc and binutils, and downloads the CUDA provider once.
import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import groupBy from 'lodash/groupBy.js';
import { FUNCTIONS } from '#core/tensor/backend/cuda-api.js';
import { canHaveCuda, cudaLibrary, installCuda } from '#core/tensor/backend/libraries.js';

const SOURCE = fileURLToPath(new URL('stand-in.c', import.meta.url));
const NAMES = ['libcublas.so.13', 'libcublasLt.so.13', 'libcurand.so.10', 'libcuda.so.1', 'libcudnn.so.9', 'libcudnn.so'];

export const cannotStandIn = !canHaveCuda() && 'needs Linux x64';

/** Has the child processes of this one take the stand-in, which it builds in the empty folder `dir`. */
export async function useStandIn(dir) {
  await installCuda(null);
  const provider = join(dirname(cudaLibrary()), 'libonnxruntime_providers_cuda.so');
  const output = (program, ...args) => execFileSync(program, args, { cwd: dir, encoding: 'utf8', maxBuffer: 2 ** 28 });
  // The provider links to most of what it calls, and looks cuDNN's functions up by name.
  const linked = [...output('nm', '-Du', provider).matchAll(/ U (_*cu\w+)(?:@(\S+))?/g)].map(([, name, library]) => ({ name, library }));
  const lookedUp = output('grep', '-aoP', '(?<=\\x00)cudnn[A-Z]\\w+(?=\\x00)', provider).trim().split('\n');
  const written = readFileSync(SOURCE, 'utf8');
  const all = new Set([...linked.map(({ name }) => name), ...lookedUp, ...Object.keys(FUNCTIONS)]);
  const rest = [...all].filter((name) => !new RegExp(`\\b${name}\\b`).test(written));
  writeFileSync(join(dir, 'rest.c'), rest.map((name) => `long ${name}() { return 0; }`).join('\n'));
  const versions = Object.entries(groupBy(linked.filter(({ library }) => library), 'library'));
  writeFileSync(
    join(dir, 'versions'),
    versions.map(([library, all]) => `${library} { ${all.map(({ name }) => `${name};`).join(' ')} };`).join('\n'),
  );
  output('gcc', '-O1', '-shared', '-fPIC', SOURCE, 'rest.c', '-Wl,--version-script=versions', '-o', 'libcudart.so.13');
  for (const name of NAMES) symlinkSync('libcudart.so.13', join(dir, name));

  process.env.STAND_IN_COUNTS = join(dir, 'counts');
  writeFileSync(process.env.STAND_IN_COUNTS, Buffer.alloc(24));
  process.env.LD_LIBRARY_PATH = [dir, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':');
}

/** What all processes have asked of the stand-in so far. */
export function standInCounts() {
  const bytes = readFileSync(process.env.STAND_IN_COUNTS);
  const [toDevice, fromDevice, launches] = [0, 8, 16].map((at) => Number(bytes.readBigInt64LE(at)));
  return { toDevice, fromDevice, launches };
}
