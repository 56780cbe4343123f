// A process that outlives the run by a moment, so that no program does, even if the run is killed. It reads `+pid` and `-pid` for
// each program that starts and ends, and when its input closes, kills what is left.
import { createInterface } from 'node:readline';
import { kill, killMarked } from 'recipe-rl/plugins/shared/marked-processes.js';

// A scheduler signals every process of a job.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);

const leaders = new Set<number>();
for await (const line of createInterface({ input: process.stdin })) leaders[line[0] === '+' ? 'add' : 'delete'](Number(line.slice(1)));
for (const pid of leaders) kill(process.platform === 'win32' ? pid : -pid);
await killMarked(process.argv[2]!);
