// Who is on the server. Every version must be able to read these records: they are how a worker learns that it does not fit.
import { createHash, randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { codeHash, ownVersion, tryParseJson, type PluginCode } from 'recipe-rl/experimental';
import { briefly, PREFIX } from './redis.js';

/** Milliseconds between a member's records, and after which it counts as gone. */
export const HEARTBEAT_MS = 1000;
const SILENCE = 15_000;

/** The code that a process has. Jobs pass only between equal builds. */
export interface Build {
  readonly version: string;
  /** A hash of each, by `<slot>/<name>`. */
  readonly plugins: Readonly<Record<string, string>>;
}

export interface RunMember extends Build {
  readonly name: string;
}

export interface WorkerMember {
  readonly name: string;
  readonly build: string;
  readonly takes: readonly string[];
  /** Why it cannot work for a run, by the run's id. */
  readonly refusals: Readonly<Record<string, string>>;
}

interface Members {
  readonly runs: RunMember;
  readonly workers: WorkerMember;
}

export function newId(): string {
  return randomBytes(8).toString('hex');
}

export function buildOf(plugins: readonly PluginCode[]): Build {
  return {
    version: ownVersion(),
    plugins: Object.fromEntries(plugins.map((plugin) => [`${plugin.slot}/${plugin.name}`, codeHash(plugin)])),
  };
}

/** It is part of each queue's name. */
export function buildNameOf({ version, plugins }: Build): string {
  return createHash('sha256')
    .update(JSON.stringify([version, Object.entries(plugins).sort()]))
    .digest('hex')
    .slice(0, 12);
}

/** Undefined if they are equal. */
export function mismatch(worker: Build, run: Build): string | undefined {
  if (worker.version !== run.version) return `it has version ${worker.version} of recipe, and the run ${run.version}`;
  const [own, theirs] = [worker.plugins, run.plugins ?? {}];
  const differing = [...new Set([...Object.keys(theirs), ...Object.keys(own)])].filter((name) => own[name] !== theirs[name]);
  const how = (name: string): string => (!own[name] ? 'is missing' : !theirs[name] ? 'is extra' : 'has other code');
  const listed = differing.slice(0, 5).map((name) => `${name} ${how(name)}`);
  return listed.length > 0 ? `its plugins are not the run's: ${listed.join(', ')}` : undefined;
}

/** Machines' clocks differ, so records carry the server's. */
async function serverTime(client: Redis): Promise<number> {
  const [seconds, microseconds] = await client.time();
  return Number(seconds) * 1000 + Number(microseconds) / 1000;
}

export async function announce<K extends keyof Members>(client: Redis, kind: K, id: string, member: Members[K]): Promise<void> {
  await client.hset(`${PREFIX}:${kind}`, id, JSON.stringify({ ...member, at: await serverTime(client) }));
}

export function leave(client: Redis, kind: keyof Members, id: string): Promise<void> {
  return briefly(client.hdel(`${PREFIX}:${kind}`, id));
}

/** By id. Those that have fallen silent, or cannot be read, are removed. */
export async function membersOf<K extends keyof Members>(client: Redis, kind: K): Promise<Map<string, Members[K]>> {
  const [now, records] = await Promise.all([serverTime(client), client.hgetall(`${PREFIX}:${kind}`)]);
  const members = new Map<string, Members[K]>();
  for (const [id, record] of Object.entries(records)) {
    const member = tryParseJson(record) as (Members[K] & { at: number }) | undefined;
    if (member && now - member.at < SILENCE) members.set(id, member);
    else await client.hdel(`${PREFIX}:${kind}`, id);
  }
  return members;
}

/** Calls `work` now and then again a beat after each call has ended, until the function that it gives is called. */
export function onHeartbeat(work: () => Promise<void>): () => void {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  const beat = async (): Promise<void> => {
    // What fails while the server is away is done at the next beat.
    await work().catch(() => {});
    if (!stopped) timer = setTimeout(beat, HEARTBEAT_MS);
  };
  void beat();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
