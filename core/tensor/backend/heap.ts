// Each session's own arena keeps the most memory that it has ever used, so a process needs the sum of their peaks. With glibc's heap in
// their place it needs only the largest, provided that the heap does not give pages back and fault them in again at every pass.
import { LARGE_MODEL_BYTES } from './backend.js';

const TUNABLES = [
  'glibc.malloc.hugetlb=1',
  `glibc.malloc.mmap_threshold=${2 ** 25}`,
  // Aligning a tensor leaves scraps beside it. Cached, they keep its place from being used again, which can cost a pass a gigabyte.
  'glibc.malloc.tcache_count=0',
].join(':');
/** Below this, arenas are small and quicker. */
const SMALL_MODEL_BYTES = 1e8;

/** For a backend process. The user's own settings come last, and win. */
export function withTunedHeap(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return process.platform === 'linux' ? { ...env, GLIBC_TUNABLES: [TUNABLES, env['GLIBC_TUNABLES']].filter(Boolean).join(':') } : env;
}

const [M_TRIM_THRESHOLD, M_MMAP_MAX] = [-1, -4];

/** Readies the heap for a session, and says whether that is to do without an arena. A large model's gives its memory back instead. */
export function shareHeap(weightBytes: number, mallopt: (option: number, value: number) => void): boolean {
  const tunables = process.env['GLIBC_TUNABLES'];
  if (!tunables?.startsWith(TUNABLES)) return false;
  const shares = weightBytes > SMALL_MODEL_BYTES && weightBytes <= LARGE_MODEL_BYTES;
  // A shared heap never shrinks, and holds even the largest tensors. 65,536 is glibc's default.
  if (!tunables.includes('trim_threshold')) mallopt(M_TRIM_THRESHOLD, shares ? -1 : 2 ** 31 - 1);
  if (!tunables.includes('mmap_max')) mallopt(M_MMAP_MAX, shares ? 0 : 65_536);
  return shares;
}
