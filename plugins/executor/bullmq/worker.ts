// `recipe worker`: joins the queue, takes jobs, and refuses the runs that this machine cannot work for, saying why.
import { once } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, messageOf, RecipeError } from 'recipe-rl';
import { secondsSince, untilAborted, withoutSecrets, type WorkerFlags, type WorkerHost } from 'recipe-rl/experimental';
import { BlobStore, openStore } from './blob-store.js';
import {
  announce, buildNameOf, buildOf, HEARTBEAT_MS, leave, membersOf, mismatch, newId, onHeartbeat, type RunMember,
} from './heartbeat.js';
import { KINDS, Malformed, queueName, type Job, type Kind } from './messages.js';
import { consume, Declined, Dispatcher } from './queues.js';
import { briefly, connect } from './redis.js';
import { Jobs } from './worker-jobs.js';

/** Seconds after which a run that was refused is tried again, since the cause may have passed. */
const RETRY_REFUSED = 60;
/** Seconds for which a run may be absent from the server, as it is just after the server's restart, before it counts as ended. */
const ABSENCE = 40;

/** Takes jobs until `signal` aborts. Those that it is doing then go back on the queue. */
export async function work({ url, take, store, timeout }: WorkerFlags, host: WorkerHost): Promise<void> {
  const takes = [...new Set(take.split(','))] as Kind[];
  if (!takes.every((kind) => KINDS.includes(kind))) throw new InputError(`--take is ${take}, but the kinds of job are ${KINDS.join(', ')}`);
  if (!/^[1-9]\d{0,4}$/.test(timeout)) throw new InputError(`--timeout must be a whole number of seconds, not ${timeout}`);
  const { signal, note } = host;
  const [id, name, build] = [newId(), `${hostname()}:${process.pid}`, buildOf(host.plugins)];
  const buildName = buildNameOf(build);
  const client = await connect(url);
  const dispatcher = new Dispatcher(client, (_, message) => note(`warning: ${message}`));
  /** By id, when each was last heard of, and why it is refused. */
  const runs = new Map<string, { heard: number; refusal?: { reason: string; at: number } }>();
  let live = new Map<string, RunMember>();
  /** The last run that was found to have ended. Its other jobs are not waited over again. */
  let ended: string | undefined;
  let opened: { readonly location: string; readonly blobs: BlobStore } | undefined;

  function recordRefusal(run: string, reason: string): void {
    if (runs.get(run)?.refusal?.reason !== reason) note(`this worker is refused by run ${run}: ${reason}`);
    runs.set(run, { heard: performance.now(), refusal: { reason, at: performance.now() } });
  }

  function refuse(job: Job, error: unknown): never {
    if (error instanceof Malformed) throw error;
    const unseen = (error as NodeJS.ErrnoException).code === 'ENOENT' && messageOf(error).includes(job.run);
    const remedy = 'give the run an executor.store that all machines share, or say where this one has it with --store';
    recordRefusal(job.run, withoutSecrets(unseen ? `it cannot see the store ${store ?? job.store}; ${remedy}` : messageOf(error)));
    throw new Declined();
  }

  const jobs = new Jobs({ host, takes, buildName, dispatcher, refuse });

  /** A run that was killed leaves its jobs behind. */
  async function hasEnded(run: string): Promise<boolean> {
    if (live.has(run) || (await membersOf(client, 'runs')).has(run)) return false;
    if (run === ended) return true;
    await sleep(2 * HEARTBEAT_MS);
    ended = (await membersOf(client, 'runs')).has(run) ? undefined : run;
    return run === ended;
  }

  async function perform(kind: Kind, job: Job): ReturnType<Jobs[Kind]> {
    const { refusal } = runs.get(job.run) ?? {};
    // A run that is only late takes an empty result for none, and gives the job out again.
    if (await hasEnded(job.run)) return { weights: job.weights };
    if (refusal && secondsSince(refusal.at) < RETRY_REFUSED) throw new Declined();
    runs.set(job.run, { heard: performance.now() });
    const [location, start] = [store ?? job.store, performance.now()];
    if (opened?.location !== location)
      opened = { location, blobs: new BlobStore(await openStore(location).catch((error) => refuse(job, error))) };
    note(`${kind} for run ${job.run}: started`);
    try {
      const { blobs } = opened;
      const done = await untilAborted(signal, () => jobs[kind](job, blobs));
      note(`${kind} for run ${job.run}: done in ${secondsSince(start).toFixed(1)} s`);
      return done;
    } catch (error) {
      if (signal.aborted || error instanceof Declined) throw new Declined();
      note(`${kind} for run ${job.run}: failed: ${messageOf(error)}`);
      throw error;
    }
  }

  const stopBeating = onHeartbeat(async () => {
    live = await membersOf(client, 'runs');
    if (ended !== undefined && live.has(ended)) ended = undefined;
    for (const [run, member] of live) {
      const reason = mismatch(build, member);
      if (reason) recordRefusal(run, reason);
      else runs.set(run, { ...runs.get(run), heard: performance.now() });
    }
    for (const [run] of [...runs].filter(([, { heard }]) => secondsSince(heard) > ABSENCE)) {
      runs.delete(run);
      void dispatcher.abandon(new RecipeError('its run has ended'), run);
      for (const cache of [jobs.env, jobs.model]) void cache.release(run);
    }
    const refusals = Object.fromEntries([...runs].flatMap(([run, { refusal }]) => (refusal ? [[run, refusal.reason]] : [])));
    await announce(client, 'workers', id, { name, build: buildName, takes, refusals });
  });

  let isDown = false;
  const connection = (down: boolean): void => {
    if (down !== isDown) note(down ? 'the server does not answer; waiting for it' : 'the server is back');
    isDown = down;
  };
  client.on('reconnecting', () => connection(true)).on('ready', () => connection(false));
  const consumers = takes.map((kind) =>
    consume(client, queueName(kind, buildName), { name, concurrency: 1, timeout: Number(timeout) }, (job) => perform(kind, job)),
  );
  const broken = Promise.all(consumers.map((consumer) => consumer.waitUntilReady())).then(() => undefined, messageOf);
  const failure = await untilAborted(signal, () => broken).catch(() => undefined);
  if (!failure) note(`worker ${name} takes ${takes.join(', ')} from ${url}`);

  if (!signal.aborted && !failure) await once(signal, 'abort');
  stopBeating();
  await Promise.all([briefly(Promise.all(consumers.map((consumer) => consumer.close()))), leave(client, 'workers', id)]);
  await Promise.all([dispatcher.close(), jobs.env.clear(), jobs.model.clear()]);
  client.disconnect();
  throw failure ? new RecipeError(`the worker could not join the queue: ${failure}`) : signal.reason;
}
