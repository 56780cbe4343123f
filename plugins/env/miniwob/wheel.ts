// Downloads the pages from PyPI's `miniwob` wheel, at a pinned version.
import { join } from 'node:path';
import { messageOf, RecipeError } from 'recipe-rl';
import { cacheFolder } from 'recipe-rl/env';
import { unpackWheel } from 'recipe-rl/experimental';

export interface Wheel {
  readonly version: string;
  readonly sha256: string;
}

const PINNED: Wheel = { version: '1.1.0', sha256: '297006e84219d56ad037e843527ed773a4a82509dc43b6031ec4a3ad3e3e61d9' };

/** The `html` folder of the `miniwob` wheel, in the user's cache. */
export async function downloadedRoot(index: string | null, { version, sha256 }: Wheel = PINNED): Promise<string> {
  const root = join(cacheFolder(), `miniwob-${version}`);
  try {
    await unpackWheel({ project: 'miniwob', file: `miniwob-${version}-py3-none-any.whl`, sha256 }, 'miniwob/html/', root, { index });
  } catch (error) {
    throw new RecipeError(
      `cannot get the MiniWoB++ pages: ${messageOf(error)}\n` +
        '  run `pip install miniwob`, or set env.root to the html folder of a copy, or env.index_url to another package index',
      { cause: error },
    );
  }
  return root;
}
