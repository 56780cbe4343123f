import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EPISODES } from '../run/folder.js';

/** A larger screenshot is scaled down, and compressed with loss. */
const SMALL_BYTES = 30_000;
const LONGEST_SIDE = 800;

/** A screenshot as a data URL. Undefined for a path that is none of ours, and for a file that is gone or spoilt. */
export async function pictureAt(dir: string, path: string): Promise<string | undefined> {
  const format = /^screenshots\/[\w%-]+\.(png|jpeg|webp)$/.exec(path)?.[1];
  if (!format) return undefined;
  try {
    const bytes = readFileSync(join(dir, EPISODES, path));
    if (bytes.length <= SMALL_BYTES) return `data:image/${format};base64,${bytes.toString('base64')}`;
    const { default: sharp } = await import('sharp');
    const scaled = sharp(bytes).resize(LONGEST_SIDE, LONGEST_SIDE, { fit: 'inside', withoutEnlargement: true });
    return `data:image/webp;base64,${(await scaled.webp({ quality: 70, effort: 2 }).toBuffer()).toString('base64')}`;
  } catch {
    return undefined;
  }
}
