// Draws text on a screenshot.
import escape from 'lodash/escape.js';
import sumBy from 'lodash/sumBy.js';
import { InputError } from 'recipe-rl';
import { BoundedCache } from 'recipe-rl/experimental';
import { maskOf, type Box, type Canvas, type Colour, type Mask } from './canvas.js';

const FONT = 'font-family="DejaVu Sans Mono, monospace" font-weight="bold"';
/** As shares of the font's size. */
const LINE = 1.2;
const BASELINE = 0.95;
const SPACE = 0.6;
const CACHE_BYTES = 32 * 2 ** 20;

/** Words, each at its place. */
export type TextLayout = readonly { readonly mask: Mask; readonly x: number; readonly y: number }[];

/** The mask without the empty columns on its right. */
function trimmed({ width, height, alpha }: Mask): Mask {
  const used = alpha.reduce((most, cover, at) => (cover > 0 ? Math.max(most, (at % width) + 1) : most), 0);
  const kept = new Uint8Array(used * height);
  for (let row = 0; row < height; row++) kept.set(alpha.subarray(row * width, row * width + used), row * used);
  return { width: used, height, alpha: kept };
}

/** Control characters, which XML cannot hold, part words as spaces do. */
function wordsOf(line: string): string[] {
  return line.match(/[^\s\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]+/gu) ?? [];
}

/** Sets text in the system's bold monospace font. Each word is drawn once at each size. */
export class Lettering {
  private readonly words = new BoundedCache<Promise<Mask>>(CACHE_BYTES, (key) => key.length * parseInt(key) ** 2 + 256);

  /** Without a font, text would be left out in silence. */
  async start(): Promise<void> {
    if ((await this.word('A', 16)).width > 0) return;
    throw new InputError('a corruption draws text, but this system has no font\n  install one, such as the package fonts-dejavu-core');
  }

  /** Centres the lines in `box`, at `size` pixels or as much less as they need to fit, down to 1. */
  async set(lines: readonly string[], box: Box, size: number): Promise<TextLayout> {
    // Narrow characters are as wide as a space, so no larger size can fit.
    const longest = Math.max(...lines.map((line) => [...wordsOf(line).join(' ')].length));
    const largest = Math.min(size, box.height / lines.length / LINE, box.width / longest / SPACE);
    for (size = Math.max(1, Math.floor(largest)); ; size = Math.floor(size * 0.9)) {
      const space = Math.round(size * SPACE);
      const rows = await Promise.all(lines.map((line) => Promise.all(wordsOf(line).map((word) => this.word(word, size)))));
      const widths = rows.map((row) => sumBy(row, (mask) => mask.width + space) - space);
      if (size > 1 && Math.max(...widths) > box.width) continue;
      const top = box.y + (box.height - lines.length * size * LINE) / 2;
      return rows.flatMap((row, index) => {
        let next = box.x + Math.floor((box.width - widths[index]!) / 2);
        return row.map((mask) => {
          const x = next;
          next += mask.width + space;
          return { mask, x, y: Math.floor(top + index * size * LINE) };
        });
      });
    }
  }

  private word(word: string, size: number): Promise<Mask> {
    return this.words.get(`${size} ${word}`, async () => {
      const text = `<text y="${Math.round(size * BASELINE)}" font-size="${size}" ${FONT}>${escape(word)}</text>`;
      return trimmed(await maskOf(Math.ceil((word.length + 1) * size * LINE), Math.ceil(size * LINE), text));
    });
  }
}

export function heightOfLines(count: number, size: number): number {
  return Math.ceil(count * size * LINE);
}

export function write(canvas: Canvas, setting: TextLayout, colour: Colour, [dx, dy]: readonly [number, number] = [0, 0]): void {
  for (const { mask, x, y } of setting) canvas.stamp(mask, x + dx, y + dy, colour);
}
