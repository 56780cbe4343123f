// A lock between processes, on one machine or on several that share a disk: for a run folder, a sweep's folder and a download.
// Node has no flock. So each taker writes a file of its own, and then looks for the files of others; if one is alive, it steps back.
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, InputError } from './errors.js';

/** Milliseconds. A process on another machine counts as alive while it keeps touching its file. */
const HEARTBEAT = 3_000;
const TIMEOUT = 30_000;
const POLL = 100;

/** The files in `dir` whose names start with `prefix`. */
interface Lock {
  readonly dir: string;
  readonly prefix: string;
  /** The inode of a folder that is locked whole, so that a copy of it is not. */
  readonly folder?: string;
}

/** What each of those files holds. */
interface Holder extends Pick<Lock, 'folder'> {
  readonly host: string;
  /** Equal where process ids mean the same: one boot of one machine or container. */
  readonly space: string;
  readonly pid: number;
  /** Tells it from a later process with its id. */
  readonly started?: string;
}

export class FolderInUse extends InputError {}

/** On Linux, the state and the start time, which are fields 3 and 22 of `stat`. */
function processFacts(pid: number): { state?: string; started?: string } {
  const fields = attempt(() => readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/^.*\) /s, '').split(' '));
  return { state: fields?.[0], started: fields?.[19] };
}

function thisProcess(): Holder {
  const [host, boot] = [hostname(), attempt(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim())];
  const space = [host, boot, attempt(() => readlinkSync('/proc/self/ns/pid'))].join(' ');
  return { host, space, pid: process.pid, started: processFacts(process.pid).started };
}

function isRunning({ pid, started }: Holder): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EPERM') return false;
  }
  const facts = processFacts(pid);
  return facts.state !== 'Z' && (facts.started === undefined || facts.started === started);
}

/** The holders that may be alive. `touched` is set for those of which only their heartbeat tells. The dead ones' files go. */
function holdersOf({ dir, prefix, folder }: Lock, own?: string, remove = rmSync): { holder: Holder; touched?: number }[] {
  const { space } = thisProcess();
  return readdirSync(dir).flatMap((name) => {
    const file = join(dir, name);
    const holder = name.startsWith(prefix) && file !== own && attempt(() => JSON.parse(readFileSync(file, 'utf8')) as Holder);
    // The writer of a file that does not parse was killed, or is still writing and will then find this process's file.
    if (!holder) return [];
    const touched = holder.space === space ? undefined : (attempt(() => statSync(file).mtimeMs) ?? 0);
    const isAlive = touched === undefined ? isRunning(holder) : Date.now() - touched < TIMEOUT;
    if (isAlive && holder.folder === folder) return [{ holder, touched }];
    remove(file, { force: true });
    return [];
  });
}

/** Takes the lock, or throws `FolderInUse`. Gives the function that releases it. */
function acquire(lock: Lock): () => void {
  const file = join(lock.dir, lock.prefix + randomUUID());
  const heartbeat = setInterval(() => attempt(() => utimesSync(file, new Date(), new Date())), HEARTBEAT).unref();
  const release = (): void => {
    clearInterval(heartbeat);
    process.off('exit', release);
    attempt(() => rmSync(file, { force: true }));
  };
  try {
    writeFileSync(file, JSON.stringify({ ...thisProcess(), folder: lock.folder }));
    const { pid, host } = holdersOf(lock, file)[0]?.holder ?? {};
    if (pid) throw new FolderInUse(`${lock.dir} is in use by process ${pid} on ${host}\n  wait for that run, or stop it first`);
  } catch (error) {
    release();
    throw error;
  }
  // Not for downloads: many go on at once, and Node warns of more than 10 listeners. The next taker removes their files.
  if (lock.folder !== undefined) process.on('exit', release);
  return release;
}

function wholeFolder(dir: string): Lock {
  return { dir, prefix: '.running-', folder: `${statSync(dir, { bigint: true }).ino}` };
}

/** Whether a process that may be alive has locked the folder, this one included. It changes nothing. */
export function isFolderLocked(dir: string): boolean {
  return holdersOf(wholeFolder(dir), undefined, () => {}).length > 0;
}

/** Locks an existing folder, or throws `FolderInUse`. Gives the function that releases it. */
export function lockFolder(dir: string): () => void {
  return acquire(wholeFolder(dir));
}

/** Like `lockFolder`, but it first waits to see whether a holder on another machine is still alive. */
export async function lockFolderWhenFree(dir: string, onWait: (message: string) => void, signal?: AbortSignal): Promise<() => void> {
  const lock = wholeFolder(dir);
  const [first] = holdersOf(lock);
  if (first?.touched !== undefined) {
    onWait(`waiting up to ${TIMEOUT / 1000} s to see whether process ${first.holder.pid} on ${first.holder.host} still writes ${dir}`);
    for (const end = performance.now() + TIMEOUT; performance.now() < end && holdersOf(lock)[0]?.touched === first.touched; ) {
      signal?.throwIfAborted();
      await sleep(POLL);
    }
  }
  return acquire(lock);
}

/** Does `work` once nobody else has the lock named `path`, which lies in an existing folder. `onWait` is called while somebody has. */
export async function withLock<T>(path: string, work: () => Promise<T>, onWait?: () => Promise<void>): Promise<T> {
  let release: (() => void) | undefined;
  while (!release) {
    try {
      release = acquire({ dir: dirname(path), prefix: `${basename(path)}-` });
    } catch (error) {
      if (!(error instanceof FolderInUse)) throw error;
      await onWait?.();
      // Two that try at the same moment both step back, and must not meet again.
      await sleep(POLL * (0.5 + Math.random()));
    }
  }
  return work().finally(release);
}
