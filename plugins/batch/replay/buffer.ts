import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { InputError, messageOf, type Random, type ScoredEpisode } from 'recipe-rl';
import { pack, unpack, type PackedEpisode } from './packing.js';

/**
 * `episodes.jsonl` is a header and then a line per episode, each task's oldest first. Each picture is one file beside it.
 * Format 1 had only arrays of pixels, among them those of all patches.
 */
const FORMAT = 2;
const INDEX = 'episodes.jsonl';

function pixelFile(dir: string, name: string): string {
  return join(dir, `${encodeURIComponent(name)}.gz`);
}

/** The latest episodes of each task. Pictures are held once and compressed: a desktop screenshot's pixels take 6 MB. */
export class ReplayBuffer {
  private readonly byTask = new Map<string, PackedEpisode[]>();
  private readonly pixels = new Map<string, { readonly zipped: Uint8Array; users: number }>();

  constructor(private readonly capacity: number) {}

  add(episode: ScoredEpisode): void {
    const { packed, pixels } = pack(episode);
    for (const [name, read] of pixels) {
      // zlib gives a view of a larger buffer, which a copy lets go of.
      if (!this.pixels.has(name)) this.pixels.set(name, { zipped: new Uint8Array(gzipSync(read(), { level: 1 })), users: 0 });
    }
    this.keep(packed);
  }

  /** Any of the task's episodes, each as likely. It stays in the buffer. */
  draw(task: string, random: Random): ScoredEpisode | undefined {
    const stored = this.byTask.get(task);
    return stored && unpack(random.pick(stored), (name) => new Uint8Array(gunzipSync(this.pixels.get(name)!.zipped)));
  }

  async save(dir: string): Promise<void> {
    for (const [name, { zipped }] of this.pixels) await writeFile(pixelFile(dir, name), zipped);
    const episodes = [...this.byTask.values()].flat();
    const lines = [{ format: FORMAT, episodes: episodes.length }, ...episodes].map((record) => `${JSON.stringify(record)}\n`);
    await writeFile(join(dir, INDEX), lines);
  }

  async restore(dir: string): Promise<void> {
    try {
      const [header = '', ...lines] = (await readFile(join(dir, INDEX), 'utf8')).trimEnd().split('\n');
      const { format, episodes } = JSON.parse(header) as { format: unknown; episodes: unknown };
      if (format !== 1 && format !== FORMAT) throw new Error(`it has format ${format}, and this version reads formats 1 and ${FORMAT}`);
      if (episodes !== lines.length) throw new Error(`${INDEX} holds ${lines.length} of its ${episodes} episodes`);
      for (const line of lines) {
        const packed = JSON.parse(line) as PackedEpisode;
        for (const name of packed.pixels) if (!this.pixels.has(name)) await this.readPixels(dir, name);
        this.keep(packed);
      }
    } catch (error) {
      const remedy = 'resume from another checkpoint, or with the version that wrote this one';
      throw new InputError(`cannot read the replay buffer in ${dir}: ${messageOf(error)}\n  ${remedy}`, { cause: error });
    }
  }

  private async readPixels(dir: string, name: string): Promise<void> {
    const zipped = await readFile(pixelFile(dir, name));
    // gzip's checksum finds a damaged file now, not at the step that replays it.
    gunzipSync(zipped);
    this.pixels.set(name, { zipped, users: 0 });
  }

  private keep(episode: PackedEpisode): void {
    for (const name of episode.pixels) this.pixels.get(name)!.users++;
    const stored = [...(this.byTask.get(episode.task.id) ?? []), episode];
    this.byTask.set(episode.task.id, stored);
    if (stored.length <= this.capacity) return;
    for (const name of stored.shift()!.pixels) if (--this.pixels.get(name)!.users === 0) this.pixels.delete(name);
  }
}
