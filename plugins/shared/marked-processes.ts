// Finds a program's descendants that have left its process group, as a daemon or a browser does, by a variable that they inherit.
// Only Linux shows a process's variables, so elsewhere this finds none.
import { readdir, readFile } from 'node:fs/promises';

/** Its value is a path such as `<run>/<process>/<episode>/`, so each beginning of it stands for all below. */
export const MARK = 'RECIPE_PROGRAM_ID';
/** A process may start another just before it is killed. */
const MOST_PASSES = 20;

export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

async function sweep(marks: readonly string[]): Promise<void> {
  const entries = marks.map((mark) => `\0${MARK}=${mark}`);
  for (let pass = 0, found = true; found && pass < MOST_PASSES; pass++) {
    found = false;
    const pids = (await readdir('/proc').catch(() => [])).filter((name) => /^\d+$/.test(name));
    await Promise.all(
      pids.map(async (pid) => {
        const variables = `\0${await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '')}`;
        if (!entries.some((entry) => variables.includes(entry))) return;
        found = true;
        kill(Number(pid));
      }),
    );
  }
}

let latest: Promise<void> = Promise.resolve();
let waiting: string[] = [];

/** Kills every process whose mark begins with this one. Episodes that end during one look at the processes share the next. */
export function killMarked(mark: string): Promise<void> {
  if (process.platform !== 'linux' || waiting.push(mark) > 1) return latest;
  return (latest = latest.then(() => {
    const marks = waiting;
    waiting = [];
    return sweep(marks);
  }));
}
