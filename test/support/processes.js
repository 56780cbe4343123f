import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

/** The reason to skip a test that reads the process table. */
export const needsPs = process.platform === 'win32' && 'needs ps';

/** The live processes in a process group. A browser leads a group of its own, which all its children join. */
export function processesInGroup(group) {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,pgid=,stat='], { encoding: 'utf8' }).trim().split('\n');
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, pgid, state]) => Number(pgid) === group && !state.startsWith('Z'))
    .map(([pid]) => Number(pid));
}

/** Those still there after a generous wait. */
export async function survivorsInGroup(group) {
  for (let tries = 0; tries < 100 && processesInGroup(group).length > 0; tries++) await sleep(200);
  return processesInGroup(group);
}
