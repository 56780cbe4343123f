// The process in which a reward function runs. It times its own calls; the run kills it when it stops answering.
import { resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import { messageOf, type Episode, type Json, type Score, type Verdict } from 'recipe-rl';
import { answersOf } from 'recipe-rl/env';
import { errorWithoutSecrets, hideSecretsIn, secretVariables } from 'recipe-rl/experimental';
import type { Answer } from 'recipe-rl/plugins/shared/data/answers.js';
import type { FunctionOptions } from 'recipe-rl/schemas';
import { CallClock } from './clock.js';
import { HEARTBEAT_MS, unpacked, type Report, type Request } from './messages.js';

type RewardFunction = (given: { reply: string; answers: readonly Answer[]; row: Json; episode: Episode; verdict: Verdict }) => unknown;
type ChildSettings = FunctionOptions & { readonly key: string; readonly parent: number; readonly cwd: string };

const { file, name, success_from, timeout, key, parent, cwd } = JSON.parse(process.argv[2]!) as ChildSettings;
process.chdir(cwd);
// A module that tells whether it is the main script by its arguments must not find these.
process.argv.length = 2;
const send = process.send!.bind(process);
delete process.send;

/** Sending fails only when the run is gone. */
const report = (message: Report): void => void send(message, () => undefined);
/** The module may add secrets to this process's environment, as dotenv does, so the run cannot hide them all. */
const shown = (error: unknown): string => errorWithoutSecrets(messageOf(error), true);

async function load(): Promise<RewardFunction> {
  const exported = (await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    throw new Error(`${key}.file ${file} cannot be loaded: ${messageOf(error)}\n  it must be a JavaScript module, such as reward.mjs`);
  })) as Record<string, unknown>;
  if (typeof exported[name] === 'function') return exported[name] as RewardFunction;
  const others = Object.keys(exported).filter((each) => typeof exported[each] === 'function');
  const remedy = others.length > 0 ? `set ${key}.name to one of: ${others.join(', ')}` : 'write export default ({ reply, answers }) => …';
  throw new Error(`${file} exports no function named ${name}\n  ${remedy}`);
}

function scoreOf(result: unknown): Score {
  const refuse = (rule: string): Error => new Error(`${file} returned ${inspect(result, { breakLength: Infinity })}, but ${rule}`);
  const fields = (typeof result === 'object' && result !== null ? result : { value: result }) as Record<string, unknown>;
  const { value, success, terms = {} } = fields;
  if (typeof value !== 'number' && typeof value !== 'boolean') throw refuse('must return a number, a boolean or {value}');
  if (success != null && ![true, false, 1, 0].includes(success as boolean)) throw refuse('its success must be true or false');
  if (typeof terms !== 'object' || terms === null || !Object.values(terms).every(Number.isFinite)) {
    throw refuse('its terms must be an object of numbers');
  }
  const reached = typeof value === 'boolean' ? value : value >= success_from;
  return { value: Number(value), success: Boolean(success ?? reached), terms: { ...terms } };
}

async function answer(reward: RewardFunction, { id, packed }: Request): Promise<void> {
  try {
    const { episode, verdict } = unpacked(packed);
    const reply = verdict.answer ?? episode.turns.at(-1)?.reply.text ?? '';
    const given = { reply, answers: answersOf(verdict), row: episode.task.data, episode, verdict };
    report({ type: 'ended', id, score: scoreOf(await reward(given)) });
  } catch (error) {
    report({ type: 'ended', id, error: shown(error) });
  }
}

function serve(reward: RewardFunction): void {
  const clock = new CallClock(timeout * 1000, report);
  let begun = Promise.resolve();
  // One call begins in each turn of the event loop, so that a synchronous function's result is sent before it is called again.
  process.on('message', (request: Request) => {
    begun = begun.then(() => nextTurn()).then(() => void clock.time(request.id, () => answer(reward, request)));
  });
}

for (const stream of [process.stdout, process.stderr]) hideSecretsIn(stream);
// On a thread, so that a function in an endless loop does not outlive a run that was killed.
const endWithParent = `setInterval(() => process.ppid === ${parent} || process.kill(-process.pid, 'SIGKILL'), ${5 * HEARTBEAT_MS})`;
new Worker(endWithParent, { eval: true, execArgv: [] }).unref();
process.on('uncaughtException', (error) => report({ type: 'stray', error: shown(error) }));
process.on('unhandledRejection', (error) => report({ type: 'stray', error: shown(error) }));
// A scheduler signals every process of a job. The run decides when this one ends.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
// What the function is still writing gets a second, and its exit handlers run.
process.on('disconnect', () => setTimeout(() => process.exit(), 1000).unref());

try {
  serve(await load());
  report({ type: 'loaded', secrets: [...secretVariables().keys()] });
} catch (error) {
  report({ type: 'refused', error: shown(error) });
}
