// Each session's own arena keeps the most memory that it has ever used, so a process needs the sum of their peaks. With glibc's heap in
// their place it needs only the largest, provided that the heap does not give pages back and fault them in again at every pass.
import { LARGE_MODEL_BYTES } from './backend.js';

const TUNABLES = [
  'glibc.malloc.hugetlb=1',
  `glibc.malloc.mmap_threshold=${2 ** 25}`,
  `glibc.malloc.trim_threshold=${2 ** 31}`,
  // Aligning a tensor leaves scraps beside it. Cached, they keep its place from being used again, which can cost a pass a gigabyte.
  'glibc.malloc.tcache_count=0',
].join(':');
/** Below this, arenas are small and quicker. */
const SMALL_MODEL_BYTES = 1e8;

/** For a backend process. The user's own settings come last, and win. */
export function withTunedHeap(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return process.platform === 'linux' ? { ...env, GLIBC_TUNABLES: [TUNABLES, env['GLIBC_TUNABLES']].filter(Boolean).join(':') } : env;
}

/** Whether this process's sessions should do without arenas. A large model's give their memory back instead. */
export function sharesHeap(weightBytes: number): boolean {
  const isTuned = process.env['GLIBC_TUNABLES']?.startsWith('glibc.malloc.hugetlb=1') ?? false;
  return isTuned && weightBytes > SMALL_MODEL_BYTES && weightBytes <= LARGE_MODEL_BYTES;
}
