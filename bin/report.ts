import { resolve } from 'node:path';
import { printable } from '../core/base/display.js';
import { defaultOutput, writeReport } from '../core/run/report/output.js';
import { reportOf } from '../core/run/report/page.js';
import { readRuns } from '../core/run/report/read.js';

export default async function report(dirs: string[], { output }: { readonly output?: string }): Promise<void> {
  const runs = readRuns(dirs);
  const file = output === undefined ? defaultOutput(dirs) : resolve(output);
  writeReport(file, await reportOf(runs), dirs);
  for (const { dir } of runs.filter(({ status }) => status === 'died')) {
    console.error(printable(`the run in ${dir} has died: no process holds its folder`));
  }
  console.log(printable(file));
}
