import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import sortBy from 'lodash/sortBy.js';
import { namesIn } from './disk.js';

export const SCREENSHOTS = 'screenshots';

interface Entry {
  readonly bytes: number;
  readonly screenshots: readonly string[];
}

/** The screenshots that a file of episodes refers to, as paths under `episodes/`. */
export function screenshotsIn(file: string): string[] {
  const paths = /(?<="(?:screenshot|image)":")screenshots\/[\w%.~!*'()-]+\.(?:png|jpeg|webp)(?=")/g;
  return [...new Set(readFileSync(file, 'utf8').match(paths))];
}

/** Which files go first: 0, training steps; 1, periodic evaluations. Undefined for outcomes, and for evaluations before and after. */
function tierOf(name: string): 0 | 1 | undefined {
  if (/^step-\d+\.jsonl$/.test(name)) return 0;
  return /^eval-.*-step-\d+\.jsonl$/.test(name) ? 1 : undefined;
}

/** What `episodes/` holds. Its memory is bounded as the folder is. */
export class EpisodeLimit {
  private bytes = 0;
  /** Oldest first. */
  private readonly tiers = [new Map<string, Entry>(), new Map<string, Entry>()];
  private readonly screenshots = new Map<string, { readonly bytes: number; uses: number }>();

  /** Counts what an earlier process left, and removes the screenshots that nothing refers to. */
  constructor(private readonly dir: string) {
    const names = namesIn(dir).filter((name) => name.endsWith('.jsonl'));
    for (const name of sortBy(names, (each) => Number(/(\d+)\.jsonl$/.exec(each)?.[1] ?? 0)))
      this.add(name, screenshotsIn(join(dir, name)));
    for (const name of namesIn(join(dir, SCREENSHOTS))) if (!this.has(`${SCREENSHOTS}/${name}`)) rmSync(join(dir, SCREENSHOTS, name));
  }

  has(screenshot: string): boolean {
    return this.screenshots.has(screenshot);
  }

  /** Counts a file that has been written, with the distinct screenshots that it refers to. */
  add(name: string, referred: readonly string[]): void {
    const screenshots = referred.filter((path) => this.has(path) || existsSync(join(this.dir, path)));
    for (const path of screenshots) {
      if (!this.has(path)) this.screenshots.set(path, { bytes: this.count(path), uses: 0 });
      this.screenshots.get(path)!.uses++;
    }
    const [bytes, tier] = [this.count(name), tierOf(name)];
    if (tier !== undefined) this.tiers[tier]!.set(name, { bytes, screenshots });
  }

  /** Removes files until at most `most` bytes are left, or only those that always stay. True if it removed any. */
  shrinkTo(most: number): boolean {
    const before = this.bytes;
    for (const tier of this.tiers) {
      for (const [name, { bytes, screenshots }] of tier) {
        if (this.bytes <= most) break;
        tier.delete(name);
        this.remove(name, bytes);
        for (const path of screenshots) {
          const screenshot = this.screenshots.get(path)!;
          if (--screenshot.uses > 0) continue;
          this.screenshots.delete(path);
          this.remove(path, screenshot.bytes);
        }
      }
    }
    return this.bytes < before;
  }

  private count(path: string): number {
    const { size } = statSync(join(this.dir, path));
    this.bytes += size;
    return size;
  }

  private remove(path: string, bytes: number): void {
    rmSync(join(this.dir, path), { force: true });
    this.bytes -= bytes;
  }
}
