// The Hugging Face cache on disk, which this program shares with Python's huggingface_hub.
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, rename, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { createAtomically } from '../../base/files.js';
import { withLock } from '../../base/folder-lock.js';
import type { HubSettings } from './environment.js';

export function isCommit(revision: string): boolean {
  return /^[0-9a-f]{40}$/.test(revision);
}

/**
 * One model's folder in it:
 *
 *     blobs/<etag>                 a file's content
 *     snapshots/<commit>/<file>    a relative link to its blob, or the content where there are no links
 *     refs/<branch or tag>         a commit
 *     .no_exist/<commit>/<file>    empty: the commit has no such file
 */
export class ModelCache {
  private readonly root: string;

  constructor(
    name: string,
    private readonly settings: Pick<HubSettings, 'cacheDir' | 'symlinks'>,
  ) {
    this.root = join(settings.cacheDir, `models--${name.replace('/', '--')}`);
  }

  snapshot(commit: string): string {
    return join(this.root, 'snapshots', commit);
  }

  has(commit: string, file: string): boolean {
    return existsSync(join(this.snapshot(commit), file));
  }

  isKnownAbsent(commit: string, file: string): boolean {
    return existsSync(join(this.root, '.no_exist', commit, file));
  }

  /** Only saves a request, so a read-only cache is no failure. */
  async markAbsent(commit: string, file: string): Promise<void> {
    await createAtomically(join(this.root, '.no_exist', commit, file), (path) => writeFile(path, '')).catch(() => undefined);
  }

  async commitOf(revision: string): Promise<string | undefined> {
    if (isCommit(revision)) return revision;
    const commit = (await readFile(join(this.root, 'refs', revision), 'utf8').catch(() => '')).trim();
    return isCommit(commit) ? commit : undefined;
  }

  async setCommit(revision: string, commit: string): Promise<void> {
    if ((await this.commitOf(revision)) === commit) return;
    await createAtomically(join(this.root, 'refs', revision), (path) => writeFile(path, commit));
  }

  /** Puts `file` in the snapshot. `fetchBlob` is called unless another commit has brought the same content. */
  async add(commit: string, file: string, etag: string, fetchBlob: (path: string) => Promise<void>): Promise<void> {
    const blob = join(this.root, 'blobs', etag);
    const pointer = join(this.snapshot(commit), file);
    await mkdir(dirname(blob), { recursive: true });
    // Without links the blob is moved away, so the download's own lock would not stop a second process from fetching it again.
    await withLock(`${blob}.snapshot.lock`, async () => {
      if (existsSync(pointer)) return;
      const isNew = !existsSync(blob);
      if (isNew) await fetchBlob(blob);
      await createAtomically(pointer, async (path) => {
        if (await this.tryLink(blob, path)) return;
        // Other snapshots may link to an old blob.
        await (isNew ? rename(blob, path) : copyFile(blob, path));
      });
    });
  }

  /** Windows allows links only to administrators and in developer mode; some file systems have none. */
  private async tryLink(blob: string, path: string): Promise<boolean> {
    return this.settings.symlinks && symlink(relative(dirname(path), blob), path, 'file').then(() => true, () => false);
  }
}
