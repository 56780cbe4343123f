import { readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

const HEARTBEAT_MS = 2_000;
const ABANDONED_AFTER_MS = 60_000;
const POLL_MS = 100;

function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** The holder's process is gone or, as far as another machine on a shared disk can tell, its heartbeat has stopped. */
async function isAbandoned(file: string): Promise<boolean> {
  try {
    const [pid, host] = (await readFile(file, 'utf8')).split('@');
    if (host === hostname() && !isRunning(Number(pid))) return true;
    return Date.now() - (await stat(file)).mtimeMs > ABANDONED_AFTER_MS;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw error;
  }
}

async function acquire(file: string, onWait?: () => Promise<void>): Promise<void> {
  for (;;) {
    try {
      return await writeFile(file, `${process.pid}@${hostname()}`, { flag: 'wx' });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    if (await isAbandoned(file)) {
      await rm(file, { force: true });
    } else {
      await onWait?.();
      await sleep(POLL_MS);
    }
  }
}

/** Runs `work` while no other process holds `file`. Node has no `flock`, so the lock is the file's existence. */
export async function withLock<T>(file: string, work: () => Promise<T>, onWait?: () => Promise<void>): Promise<T> {
  await acquire(file, onWait);
  const heartbeat = setInterval(() => void utimes(file, new Date(), new Date()).catch(() => undefined), HEARTBEAT_MS).unref();
  try {
    return await work();
  } finally {
    clearInterval(heartbeat);
    await rm(file, { force: true });
  }
}
