// Writing files so that a reader, or a crash, finds the old contents or the new and never a part. JSON written here holds no secret.
import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { attempt } from './errors.js';
import { secretReplacer } from './secrets.js';

/** Beside `path`, under a hidden name that no file of the user's has. */
function partialOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.${randomUUID().slice(0, 8)}.partial`);
}

export function writeAtomically(file: string, contents: string | Uint8Array): void {
  const partial = partialOf(file);
  try {
    writeFileSync(partial, contents);
    renameSync(partial, file);
  } finally {
    rmSync(partial, { force: true });
  }
}

/** `create` makes a file, a link or a folder at `partial`, which then becomes `path`. The folders above it are made if need be. */
export async function createAtomically<T>(path: string, create: (partial: string) => Promise<T>, partial = partialOf(path)): Promise<T> {
  const clear = (): Promise<void> => rm(partial, { recursive: true, force: true });
  await mkdir(dirname(path), { recursive: true });
  await clear();
  try {
    const result = await create(partial);
    await rename(partial, path);
    return result;
  } finally {
    await clear();
  }
}

/** Makes a folder and those above it. Gives the function that removes the ones it made, as far as they are still empty. */
export function makeFolder(path: string): () => void {
  const dir = resolve(path);
  const first = mkdirSync(dir, { recursive: true });
  // Removing fails at the first that has something in it.
  return () => attempt(() => {
    for (let made = dir; first !== undefined && made.length >= first.length; made = dirname(made)) rmdirSync(made);
  });
}

/** Writes a file that is not there yet, be it only as a broken link, or else changes nothing. Gives the function that undoes that. */
export function createFile(file: string, text: string): () => void {
  const removeFolder = makeFolder(dirname(file));
  const undo = (): void => {
    rmSync(file, { force: true });
    removeFolder();
  };
  try {
    writeFileSync(file, text, { flag: 'wx' });
  } catch (error) {
    ((error as NodeJS.ErrnoException).syscall === 'open' ? removeFolder : undo)();
    throw error;
  }
  return undo;
}

/** It writes no secret. */
export function writeJson(file: string, value: unknown): void {
  writeAtomically(file, `${JSON.stringify(value, secretReplacer(), 2)}\n`);
}

/** For a log: it has no secret. */
export function jsonLines(values: readonly unknown[]): string {
  const replacer = secretReplacer();
  return values.map((value) => `${JSON.stringify(value, replacer)}\n`).join('');
}

/** For data that a run reads back to train or to judge: nothing in it is hidden. */
export function exactJsonLines(values: readonly unknown[]): string {
  return values.map((value) => `${JSON.stringify(value)}\n`).join('');
}

/** Lends `work` an empty folder, and removes it afterwards. */
export async function withScratch<T>(work: (dir: string) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'recipe-scratch-'));
  try {
    return await work(dir);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
