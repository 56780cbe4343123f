// Draws screenshots from the tiles of view.ts, in Chromium.
import type { Page } from 'puppeteer-core';
import type { Image } from 'recipe-rl';
import { assertGlyphs, BrowserPool, decoded, decodeImage, imageFromRgb } from 'recipe-rl/env';
import { BoundedCache } from 'recipe-rl/experimental';
import { LABELS, vocabulary } from './lexicon.js';
import { FONT, STYLE } from './style.js';
import { CELL, HEIGHT, WIDTH, type Tile } from './view.js';

/** One screenshot takes a sheet of slots, each as large as the largest tile. */
const SLOT = { width: WIDTH, height: 2 * CELL };
const SHEET = { columns: 4, rows: 16 };
const SLOTS = SHEET.columns * SHEET.rows;
const TILE_CACHE_BYTES = 128 * 2 ** 20;
const CACHED_SCREENS = 512;

interface Order {
  readonly tile: Tile;
  resolve(rgb: Uint8Array): void;
  reject(error: unknown): void;
}

async function prepare(page: Page): Promise<void> {
  await page.setContent(`<!doctype html><html lang="zh"><meta charset="utf-8"><style>${STYLE}</style><body>`);
  await assertGlyphs(page, [...vocabulary(), ...Object.values(LABELS).map((label) => label.zh)].join(''), `"${FONT}"`);
}

function slotAt(index: number): { readonly x: number; readonly y: number } {
  return { x: (index % SHEET.columns) * SLOT.width, y: Math.floor(index / SHEET.columns) * SLOT.height };
}

export function crop(image: Image, { x, y, width, height }: Omit<Tile, 'html'>): Uint8Array {
  const rgb = new Uint8Array(width * height * 3);
  for (let line = 0; line < height; line++) {
    const from = ((y + line) * image.width + x) * 3;
    rgb.set(image.rgb.subarray(from, from + width * 3), line * width * 3);
  }
  return rgb;
}

function compose(tiles: readonly Tile[], pixels: readonly Uint8Array[]): Image {
  const rgb = new Uint8Array(WIDTH * HEIGHT * 3);
  tiles.forEach(({ x, y, width, height }, index) => {
    for (let line = 0; line < height; line++) {
      rgb.set(pixels[index]!.subarray(line * width * 3, (line + 1) * width * 3), ((y + line) * WIDTH + x) * 3);
    }
  });
  return imageFromRgb(WIDTH, HEIGHT, rgb);
}

function keyOf(tile: Tile): string {
  return `${tile.width}x${tile.height}${tile.html}`;
}

function emptyCaches(): { readonly tiles: BoundedCache<Promise<Uint8Array>>; readonly screens: BoundedCache<Promise<Image>> } {
  return {
    tiles: new BoundedCache(TILE_CACHE_BYTES, (key) => 3 * SLOT.width * CELL + key.length),
    screens: new BoundedCache(CACHED_SCREENS, () => 1),
  };
}

/**
 * Turns views into screenshots. Chromium draws each distinct tile once, many to a sheet, and a screen is then put together from
 * its tiles' pixels. Screens share nearly all their tiles, so after a few steps an episode hardly waits for the browser.
 */
export class Painter {
  private readonly pool = new BrowserPool({
    pages: 1,
    viewport: { width: SHEET.columns * SLOT.width, height: SHEET.rows * SLOT.height },
    prepare,
  });
  private caches = emptyCaches();
  private readonly orders: Order[] = [];
  private busy = false;

  start(): Promise<void> {
    return this.pool.start();
  }

  dispose(): Promise<void> {
    return this.pool.dispose();
  }

  paint(tiles: readonly Tile[]): Promise<Image> {
    return this.caches.screens.get(tiles.map(keyOf).join(''), async () => {
      const pixels = tiles.map((tile) => this.caches.tiles.get(keyOf(tile), () => this.order(tile)));
      return compose(tiles, await Promise.all(pixels));
    });
  }

  private order(tile: Tile): Promise<Uint8Array> {
    if (!this.busy) void this.work();
    return new Promise((resolve, reject) => this.orders.push({ tile, resolve, reject }));
  }

  private async work(): Promise<void> {
    this.busy = true;
    // Episodes move in lockstep: the others' orders arrive within this turn of the event loop.
    await new Promise(setImmediate);
    while (this.orders.length > 0) {
      const orders = this.orders.splice(0, SLOTS);
      try {
        const sheet = await this.drawSheet(orders.map((order) => order.tile));
        orders.forEach(({ tile, resolve }, index) => resolve(crop(sheet, { ...tile, ...slotAt(index) })));
      } catch (error) {
        // The caches hold promises, and a retry must not be handed a failed one.
        this.caches = emptyCaches();
        for (const order of orders) order.reject(error);
      }
    }
    this.busy = false;
  }

  private async drawSheet(tiles: readonly Tile[]): Promise<Image> {
    const html = tiles.map((tile, index) => {
      const { x, y } = slotAt(index);
      return `<div class="tile" style="left:${x}px;top:${y}px;width:${tile.width}px;height:${tile.height}px">${tile.html}</div>`;
    });
    const clip = { x: 0, y: 0, width: SHEET.columns * SLOT.width, height: slotAt(tiles.length - 1).y + SLOT.height };
    const png = await this.pool.use(async (page) => {
      await page.evaluate((content) => (document.body.innerHTML = content).length, html.join(''));
      return page.screenshot({ clip, captureBeyondViewport: false, optimizeForSpeed: true });
    });
    return decoded(await decodeImage(png));
  }
}
