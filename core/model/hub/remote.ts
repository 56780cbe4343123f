// A model on the hub. Its files are fetched into the cache, and each way in which that fails gets a message with its remedy.
import type { Response } from 'undici';
import type { DownloadProgress } from '../../base/display.js';
import { InputError, RecipeError } from '../../base/errors.js';
import { assertAccepted, download, RefusedError } from '../../base/http/download.js';
import { proxyFetch, UnreachableError } from '../../base/http/fetch.js';
import { BusyError, withRetries } from '../../base/http/retry.js';
import { isCommit, ModelCache } from './cache.js';
import type { HubSettings } from './environment.js';
import { CONFIG, shardNames, WEIGHTS, WEIGHTS_INDEX, weightsIn } from './model-files.js';

const OPTIONAL_FILES = [
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'chat_template.jinja',
  'chat_template.json',
  'additional_chat_templates/tool_use.jinja',
  'preprocessor_config.json',
  'processor_config.json',
];

interface FileMetadata {
  readonly commit: string;
  /** The SHA-256 of a large file, the git blob id of a small one. */
  readonly etag: string;
  readonly size?: number;
}

export class RemoteModel {
  readonly cache: ModelCache;

  constructor(
    private readonly name: string,
    private readonly revision: string,
    private readonly settings: HubSettings,
    private readonly onProgress?: (progress: DownloadProgress) => void,
  ) {
    this.cache = new ModelCache(name, settings);
  }

  /** Brings the small files into the cache, and returns their commit. */
  async open(): Promise<string> {
    const known = await this.cache.commitOf(this.revision);
    const cached = known !== undefined && this.cache.has(known, CONFIG) ? known : undefined;
    try {
      // A cached model is used at once if the hub does not answer.
      const config = await this.metadata(this.revision, CONFIG, cached === undefined);
      const results = await Promise.allSettled(OPTIONAL_FILES.map((file) => this.fetchIfPresent(config.commit, file)));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      // These two come last, so that a snapshot cut short is never taken for a whole one.
      await this.fetch(CONFIG, config);
      await this.cache.setCommit(this.revision, config.commit);
      return config.commit;
    } catch (error) {
      const noAccess = error instanceof UnreachableError || (error instanceof RefusedError && error.status !== 404);
      if (noAccess && cached !== undefined) return cached;
      throw this.explain(error, 'it is');
    }
  }

  async weights(commit: string): Promise<string[]> {
    const dir = this.cache.snapshot(commit);
    try {
      const knownSharded = this.cache.has(commit, WEIGHTS_INDEX);
      if (!knownSharded && (await this.fetchIfPresent(commit, WEIGHTS))) return await weightsIn(dir);
      if (!(await this.fetchIfPresent(commit, WEIGHTS_INDEX))) {
        throw new InputError(`The model ${this.name} has no safetensors weights (${WEIGHTS} or ${WEIGHTS_INDEX}). Choose one that has.`);
      }
      for (const shard of await shardNames(dir)) {
        if (await this.fetchIfPresent(commit, shard)) continue;
        throw new InputError(`The model ${this.name} lacks the shard ${shard}, which its ${WEIGHTS_INDEX} names. Choose another revision.`);
      }
      return await weightsIn(dir);
    } catch (error) {
      throw this.explain(error, 'its weights are');
    }
  }

  private url(revision: string, file: string): string {
    const path = file.split('/').map(encodeURIComponent).join('/');
    return `${this.settings.endpoint}/${this.name}/resolve/${encodeURIComponent(revision)}/${path}`;
  }

  private async metadata(revision: string, file: string, retries = true): Promise<FileMetadata> {
    const { endpoint, offline, token, metadataTimeout: timeout } = this.settings;
    if (offline) throw new UnreachableError(endpoint, 'HF_HUB_OFFLINE is set');
    const url = this.url(revision, file);
    // A large file redirects to a storage host, and the redirect itself carries the metadata.
    const headers = { 'accept-encoding': 'identity' };
    const ask = async (): Promise<Response> => {
      const answer = await proxyFetch(url, { method: 'HEAD', headers, token, timeout, follow: 'same-origin' });
      await assertAccepted(url, answer);
      return answer;
    };
    const response = await (retries ? withRetries(ask) : ask());
    const header = (name: string): string | undefined => response.headers.get(name) ?? undefined;
    const commit = isCommit(revision) ? revision : (header('x-repo-commit') ?? '');
    const etag = (header('x-linked-etag') ?? header('etag') ?? '').replace(/^W\//, '').replaceAll('"', '');
    // Both become file names.
    if (!isCommit(commit) || !/^[\w-]{1,128}$/.test(etag)) {
      throw new UnreachableError(endpoint, 'the answer lacks the commit and checksum that a Hugging Face hub sends');
    }
    const size = header('x-linked-size') ?? (response.ok ? header('content-length') : undefined);
    return { commit, etag, size: Number(size) > 0 ? Number(size) : undefined };
  }

  private async fetch(file: string, { commit, etag, size }: FileMetadata): Promise<void> {
    if (this.cache.has(commit, file)) return;
    await this.cache.add(commit, file, etag, (blob) =>
      download(this.url(commit, file), blob, {
        size,
        sha256: /^[0-9a-f]{64}$/.test(etag) ? etag : undefined,
        gitSha1: /^[0-9a-f]{40}$/.test(etag) ? etag : undefined,
        token: this.settings.token,
        timeout: this.settings.downloadTimeout,
        onProgress: (received, total) => this.onProgress?.({ file, received, total }),
      }),
    );
  }

  private async fetchIfPresent(commit: string, file: string): Promise<boolean> {
    if (this.cache.has(commit, file)) return true;
    if (this.cache.isKnownAbsent(commit, file)) return false;
    let metadata: FileMetadata;
    try {
      metadata = await this.metadata(commit, file);
    } catch (error) {
      if (!(error instanceof RefusedError) || error.status !== 404) throw error;
      // A mirror's bare 404 may only mean that the mirror lacks the file.
      if (error.headers.get('x-error-code') === 'EntryNotFound') await this.cache.markAbsent(commit, file);
      return false;
    }
    await this.fetch(file, metadata);
    return true;
  }

  private explain(error: unknown, subject: 'it is' | 'its weights are'): unknown {
    const { cacheDir, offline, token } = this.settings;
    if (error instanceof RefusedError) return new InputError(this.refusal(error));
    if (error instanceof UnreachableError) {
      const cause = offline ? 'HF_HUB_OFFLINE is set' : `${error.origin} is unreachable (${error.reason})`;
      let advice = offline ? 'Unset it' : 'Check the connection, HF_ENDPOINT and HTTPS_PROXY';
      if (error instanceof BusyError) advice = token ? 'Try again later' : 'Try again later, set HF_TOKEN for a higher rate limit';
      return new RecipeError(
        `Cannot download the model ${this.name}: ${cause}, and ${subject} not in the cache at ${cacheDir}.\n` +
          `  ${advice}, or name a folder that holds the model.`,
      );
    }
    if (error instanceof Error && 'syscall' in error) {
      const advice = 'Free some space, or set HF_HUB_CACHE to a writable folder';
      return new RecipeError(`Cannot store the model ${this.name}: ${error.message}.\n  ${advice}.`);
    }
    return error;
  }

  private refusal({ status, headers }: RefusedError): string {
    const { endpoint, token } = this.settings;
    const code = headers.get('x-error-code');
    if (code === 'GatedRepo') {
      const advice = token ? 'with the account that your token belongs to' : "and set HF_TOKEN to that account's token";
      return `The model ${this.name} is gated.\n  Ask for access at ${endpoint}/${this.name}, ${advice}.`;
    }
    if (code === 'RevisionNotFound') return `The model ${this.name} has no revision ${this.revision}. Name a branch, a tag or a commit.`;
    if (code === 'EntryNotFound') return `${this.name} has no ${CONFIG}, so it is not a transformers model. Choose one that is.`;
    if (code !== 'RepoNotFound' && status !== 404 && (token || status !== 401)) {
      const advice = token ? 'Check that HF_TOKEN is valid and may read it' : 'Check its name; if it needs a login, set HF_TOKEN';
      return `${endpoint} refused access to the model ${this.name} (HTTP ${status}).\n  ${advice}.`;
    }
    // The hub answers alike for a private model and a missing one.
    const advice = token ? 'your token must be allowed to read it' : 'set HF_TOKEN';
    return `The model ${this.name} was not found, as a folder or at ${endpoint}.\n  Check the spelling. If it is private, ${advice}.`;
  }
}
