// Which process is writing a run folder. Node has no flock, so each writer leaves a file, and then looks for the files of others.
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from './errors.js';

const PREFIX = '.running-';
/** Milliseconds. A process on another machine counts as alive while it keeps touching its file. */
const BEAT = 3_000;
const SILENCE = 30_000;

interface Holder {
  readonly host: string;
  /** Equal where process ids mean the same: one boot of one machine or container. */
  readonly space: string;
  readonly pid: number;
  /** Tells it from a later process with its id. */
  readonly started?: string;
  /** The folder's inode. A copy of a folder is held by nobody. */
  readonly folder: string;
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** On Linux, the state and the start time, which are fields 3 and 22 of `stat`. */
function processFacts(pid: number): { state?: string; started?: string } {
  const fields = attempt(() => readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/^.*\) /s, '').split(' '));
  return { state: fields?.[0], started: fields?.[19] };
}

function thisProcess(dir: string): Holder {
  const [host, boot] = [hostname(), attempt(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim())];
  const space = [host, boot, attempt(() => readlinkSync('/proc/self/ns/pid'))].join(' ');
  return { host, space, pid: process.pid, started: processFacts(process.pid).started, folder: `${statSync(dir, { bigint: true }).ino}` };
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

/** The other holders that may be alive. `touched` is set for those of which only their heartbeat tells. The dead ones' files go. */
function rivals(dir: string, own?: string, remove: typeof rmSync = rmSync): { holder: Holder; touched?: number }[] {
  const self = thisProcess(dir);
  return readdirSync(dir).flatMap((name) => {
    const file = join(dir, name);
    if (!name.startsWith(PREFIX) || file === own) return [];
    const holder = attempt(() => JSON.parse(readFileSync(file, 'utf8')) as Holder);
    // Its writer was killed, or is still writing and will then find this process's file.
    if (!holder) return [];
    const touched = holder.space === self.space ? undefined : (attempt(() => statSync(file).mtimeMs) ?? 0);
    if (holder.folder === self.folder && (touched === undefined ? isRunning(holder) : Date.now() - touched < SILENCE)) {
      return [{ holder, touched }];
    }
    remove(file, { force: true });
    return [];
  });
}

/** Whether a process that may be alive holds the folder, this one included. It changes nothing. */
export function isFolderLocked(dir: string): boolean {
  return rivals(dir, undefined, () => {}).length > 0;
}

export class FolderInUse extends InputError {}

/** Holds an existing folder, or throws `FolderInUse`. Gives the function that lets go. */
export function lockFolder(dir: string): () => void {
  const file = join(dir, PREFIX + randomUUID());
  const heartbeat = setInterval(() => attempt(() => utimesSync(file, new Date(), new Date())), BEAT).unref();
  const release = (): void => {
    clearInterval(heartbeat);
    process.off('exit', release);
    attempt(() => rmSync(file, { force: true }));
  };
  try {
    writeFileSync(file, JSON.stringify(thisProcess(dir)));
    const holder = rivals(dir, file)[0]?.holder;
    if (holder) throw new FolderInUse(`${dir} is in use by process ${holder.pid} on ${holder.host}\n  wait for that run, or stop it first`);
  } catch (error) {
    release();
    throw error;
  }
  process.on('exit', release);
  return release;
}

/** Like `hold`, but it first waits to see whether a holder on another machine is still alive. */
export async function lockFolderWhenFree(dir: string, onWait: (message: string) => void, signal?: AbortSignal): Promise<() => void> {
  const [first] = rivals(dir);
  if (first?.touched !== undefined) {
    onWait(`waiting up to ${SILENCE / 1000} s to see whether process ${first.holder.pid} on ${first.holder.host} still writes ${dir}`);
    for (const end = performance.now() + SILENCE; performance.now() < end && rivals(dir)[0]?.touched === first.touched; ) {
      signal?.throwIfAborted();
      await sleep(BEAT / 10);
    }
  }
  return lockFolder(dir);
}
