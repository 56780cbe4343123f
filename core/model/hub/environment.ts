// What huggingface_hub reads from the environment (HF_HOME, HF_TOKEN and so on), with the same names and precedence.
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { attempt, InputError } from '../../base/errors.js';
import { expandHome } from '../../base/paths.js';

export interface HubSettings {
  readonly endpoint: string;
  readonly cacheDir: string;
  readonly token?: string;
  readonly offline: boolean;
  readonly symlinks: boolean;
  /** In milliseconds. */
  readonly metadataTimeout: number;
  readonly downloadTimeout: number;
}

function isTrue(value: string | undefined): boolean {
  return /^(1|on|yes|true)$/i.test(value ?? '');
}

function milliseconds(seconds: string | undefined, fallback: number): number {
  return 1000 * (Number(seconds) > 0 ? Number(seconds) : fallback);
}

export function hubSettings(env: NodeJS.ProcessEnv = process.env): HubSettings {
  const home = expandHome(env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface'));
  const endpoint = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(endpoint) || !URL.canParse(endpoint)) {
    throw new InputError('HF_ENDPOINT must be an http:// or https:// address without a user name, such as https://huggingface.co.');
  }
  const tokenFile = expandHome(env.HF_TOKEN_PATH || join(home, 'token'));
  const token = (env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN || attempt(() => readFileSync(tokenFile, 'utf8')) || '').trim();
  // `fetch` would reject such a header with an error that quotes it.
  if (/[^\x21-\x7e]/.test(token)) {
    throw new InputError(`The Hugging Face token holds a space or a character that no token has. Check HF_TOKEN and ${tokenFile}.`);
  }
  return {
    endpoint,
    cacheDir: resolve(expandHome(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, 'hub'))),
    token: token || undefined,
    offline: isTrue(env.HF_HUB_OFFLINE || env.TRANSFORMERS_OFFLINE),
    symlinks: !isTrue(env.HF_HUB_DISABLE_SYMLINKS),
    metadataTimeout: milliseconds(env.HF_HUB_ETAG_TIMEOUT, 10),
    downloadTimeout: milliseconds(env.HF_HUB_DOWNLOAD_TIMEOUT, 30),
  };
}
