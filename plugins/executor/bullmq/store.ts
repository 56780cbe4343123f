import { constants } from 'node:fs';
import { access, copyFile, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createAtomically } from 'recipe-rl/experimental';

/** Where all that is too large for a job lies. Keys have the form of `KEY`, and a key's contents never change. */
export interface Store {
  /** A folder, or `s3://bucket/prefix`. */
  readonly location: string;
  has(key: string): Promise<boolean>;
  write(key: string, bytes: Uint8Array): Promise<void>;
  read(key: string): Promise<Buffer>;
  upload(key: string, file: string): Promise<void>;
  download(key: string, file: string): Promise<void>;
  /** A key, or all keys below a space. */
  remove(path: string): Promise<void>;
}

/** A space, which is what is removed together, and the SHA-256 of the contents. */
export const SPACE = '(?:models|[0-9a-f]{16}/[a-z0-9]{1,16})';
export const KEY = `${SPACE}/[0-9a-f]{64}`;

export function folderStore(location: string): Store {
  return {
    location,
    has: (key) => access(join(location, key)).then(() => true, () => false),
    write: (key, bytes) => createAtomically(join(location, key), (file) => writeFile(file, bytes)),
    read: (key) => readFile(join(location, key)),
    upload: (key, source) => createAtomically(join(location, key), (file) => copyFile(source, file, constants.COPYFILE_FICLONE)),
    download: (key, file) => copyFile(join(location, key), file, constants.COPYFILE_FICLONE),
    remove: (path) => rm(join(location, path), { recursive: true, force: true }),
  };
}
