import { resolve } from 'node:path';
import { reportOf } from '../core/report/index.js';
import { defaultOutput, writeReport } from '../core/report/output.js';
import { readRuns } from '../core/report/read.js';
import { printable } from '../core/run/display.js';

export default async function report(dirs: string[], { output }: { readonly output?: string }): Promise<void> {
  const runs = readRuns(dirs);
  const file = output === undefined ? defaultOutput(dirs) : resolve(output);
  writeReport(file, await reportOf(runs), dirs);
  for (const { dir } of runs.filter(({ status }) => status === 'died')) {
    console.error(printable(`the run in ${dir} has died: no process holds its folder`));
  }
  console.log(printable(file));
}
