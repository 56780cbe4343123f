// A store in an S3 bucket.
import { createWriteStream } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Client } from 'minio';
import { InputError, messageOf, RecipeError } from 'recipe-rl';
import { withRetries } from 'recipe-rl/experimental';
import type { Store } from './store.js';

const ATTEMPTS = 5;
const SILENCE_MS = 120_000;

/** Ends a request whose connection has been silent for `ms`. The client has no such limit. */
function impatient({ request }: Pick<typeof http, 'request'>, ms: number): Pick<typeof http, 'request'> {
  const limited = (...args: Parameters<typeof request>): http.ClientRequest => {
    const sent = request(...args);
    return sent.setTimeout(ms, () => sent.destroy(new Error(`no answer in ${ms / 1000} s`)));
  };
  return { request: limited as typeof request };
}

/** The server and the keys come from this machine's environment, under the names that AWS's tools use, and never from a job. */
function clientOf(env: NodeJS.ProcessEnv, silenceMs: number): Client {
  const address = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || 'https://s3.amazonaws.com';
  if (!URL.canParse(address) || !/^https?:/.test(address)) throw new InputError('AWS_ENDPOINT_URL must look like http://host:9000');
  const { hostname, port, protocol } = new URL(address);
  const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey, AWS_SESSION_TOKEN: sessionToken } = env;
  if (!accessKey || !secretKey) throw new InputError('an S3 store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY');
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1';
  return new Client({
    endPoint: hostname,
    port: port ? Number(port) : undefined,
    useSSL: protocol === 'https:',
    transport: impatient(protocol === 'https:' ? https : http, silenceMs),
    accessKey,
    secretKey,
    sessionToken,
    region,
  });
}

export function s3Store(location: string, silenceMs = SILENCE_MS): Store {
  const [bucket, ...prefix] = location.slice('s3://'.length).split('/').filter(Boolean);
  if (!bucket) throw new InputError(`the store ${location} names no bucket\n  write s3://<bucket>/<prefix>`);
  const client = clientOf(process.env, silenceMs);
  const nameOf = (key: string): string => [...prefix, key].join('/');

  // An S3Error is the server's considered answer.
  const attemptsFor = (error: unknown): number => ((error as Error).name === 'S3Error' ? 1 : ATTEMPTS);
  const request = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(work, { attemptsFor }).catch((error: NodeJS.ErrnoException) => {
      throw new RecipeError(`the store ${location} failed: ${messageOf(error) || error.code}`);
    });

  const namesUnder = async (start: string): Promise<string[]> => {
    return (await client.listObjectsV2(bucket, start, true).toArray()).map(({ name }: { name: string }) => name);
  };
  return {
    location,
    has: (key) => request(async () => (await namesUnder(nameOf(key))).length > 0),
    write: (key, bytes) => request(async () => void (await client.putObject(bucket, nameOf(key), Buffer.from(bytes)))),
    read: (key) => request(async () => buffer(await client.getObject(bucket, nameOf(key)))),
    upload: (key, file) => request(async () => void (await client.fPutObject(bucket, nameOf(key), file))),
    download: (key, file) => request(async () => pipeline(await client.getObject(bucket, nameOf(key)), createWriteStream(file))),
    remove: (path) =>
      request(async () => {
        const names = (await namesUnder(nameOf(path))).filter((name) => name === nameOf(path) || name.startsWith(`${nameOf(path)}/`));
        if (names.length > 0) await client.removeObjects(bucket, names);
      }),
  };
}
