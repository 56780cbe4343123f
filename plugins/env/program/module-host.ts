// The process in which a JavaScript module plays episodes, one at a time. runners.ts is the other end.
import { Socket } from 'node:net';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';

// A module that tells whether it is the main script by its arguments must not find these.
const [file, name] = process.argv.splice(2) as [string, string];
const channel = new Socket({ fd: 3, readable: false });

/** Reports what `work` gives as the output, or what it throws as the failure. */
async function report(work: () => Promise<string>): Promise<void> {
  const outcome = await work().then(
    (output) => ({ output }),
    (error: unknown) => ({ failure: `threw ${inspect(error, { depth: 0 }).split('\n').slice(0, 2).join('\n').slice(0, 1000)}` }),
  );
  channel.write(`${JSON.stringify(outcome)}\n`);
}

let play: (row: unknown) => unknown;
await report(async () => {
  play = ((await import(pathToFileURL(resolve(file)).href)) as Record<string, typeof play>)[name]!;
  if (typeof play !== 'function') throw new TypeError(`it exports no function named ${name}`);
  return '';
});

for await (const line of createInterface({ input: process.stdin })) {
  const { row, variables } = JSON.parse(line) as { row: unknown; variables: Record<string, string> };
  Object.assign(process.env, variables);
  await report(async () => {
    const result = await play(row);
    if (typeof result === 'string') return JSON.stringify({ answer: result });
    if (typeof result === 'object' && result !== null && ('reward' in result || 'answer' in result)) return JSON.stringify(result);
    throw new TypeError(`the function returned ${inspect(result)}, but must return { reward }, { answer } or a text`);
  });
}
