// One look at a page: the elements of all its frames as one list, and the means to act on each.
import maxBy from 'lodash/maxBy.js';
import type { ElementHandle, Frame, JSHandle, Page } from 'puppeteer-core';
import { withDescribe, type Description } from 'recipe-rl/plugins/shared/browser/controls.js';
import type { Box } from 'recipe-rl/plugins/shared/browser/marks-page.js';
import { readDocument, type Reading, type ReadingOptions, type Sighting } from './read-document.js';

export type Direction = keyof Reading['scrollers'];
type Point = Sighting['point'];

/** Frames within frames are read to this depth. */
const MAX_DEPTH = 4;
/** One scroll moves by this share of what is in sight. */
const SCROLL_SHARE = 0.8;

/** Boxes and points are on the screen. */
export interface ViewItem {
  readonly description: Description;
  readonly label: Box;
  readonly frame: Frame;
  /** Where a click reaches it now. If the app has drawn it anew meanwhile, where it was. */
  locate(): Promise<Point>;
  element(): Promise<ElementHandle>;
}

export class View {
  readonly items: ViewItem[] = [];
  private readonly readings: JSHandle<Reading>[] = [];
  private readonly scrollers: { readonly way: string; readonly area: number; readonly reading: JSHandle<Reading> }[] = [];

  private constructor(private readonly options: Omit<ReadingOptions, 'clip'>) {}

  static async of(page: Page, options: Omit<ReadingOptions, 'clip'>, screen: Pick<Box, 'width' | 'height'>): Promise<View> {
    const view = new View(options);
    await view.read(page.mainFrame(), { x: 0, y: 0 }, { x: 0, y: 0, ...screen }, 0);
    return view;
  }

  /** The ways in which there is more to see. */
  get directions(): Direction[] {
    return (['up', 'down', 'left', 'right'] as const).filter((direction) => this.scrollers.some(({ way }) => way === direction));
  }

  async scroll(direction: Direction): Promise<void> {
    const scroller = maxBy(this.scrollers.filter(({ way }) => way === direction), 'area');
    const move = ({ scrollers }: Reading, way: Direction, share: number): void => {
      const { element } = scrollers[way]!;
      const [width, height] = [Math.min(element.clientWidth, innerWidth), Math.min(element.clientHeight, innerHeight)];
      const by = { up: { top: -height }, down: { top: height }, left: { left: -width }, right: { left: width } }[way];
      element.scrollBy({ top: (by.top ?? 0) * share, left: (by.left ?? 0) * share, behavior: 'instant' });
    };
    await scroller?.reading.evaluate(move, direction, SCROLL_SHARE);
  }

  /** Lets the page forget the elements. */
  release(): void {
    for (const reading of this.readings) reading.dispose().catch(() => {});
  }

  /** `origin` is where the frame's viewport starts on the screen, and `clip` its part in sight, in its own pixels. */
  private async read(frame: Frame, origin: Point, clip: Box, depth: number): Promise<void> {
    const reading = (await frame.evaluateHandle(withDescribe(readDocument, { ...this.options, clip }))) as JSHandle<Reading>;
    this.readings.push(reading);
    const { sightings, areas } = await reading.evaluate(({ sightings, scrollers }) => {
      return { sightings, areas: Object.entries(scrollers).map(([way, { area }]) => ({ way, area })) };
    });
    // To the page around it, a frame's document is a scrolling element like any other.
    this.scrollers.push(...areas.map(({ way, area }) => ({ way, area: area || (depth && clip.width * clip.height), reading })));
    const shifted = <T extends Point>(at: T): T => ({ ...at, x: at.x + origin.x, y: at.y + origin.y });
    for (const [index, { description, point, label }] of sightings.entries()) {
      if (this.items.length >= this.options.most) return;
      const element = (): Promise<ElementHandle> => reading.evaluateHandle(({ elements }, at) => elements[at]!, index);
      const locate = async (): Promise<Point> => shifted((await reading.evaluate(({ locators }, at) => locators[at]!(), index)) ?? point);
      if (description) this.items.push({ description, label: shifted(label), frame, locate, element });
      const inner = description || depth === MAX_DEPTH ? null : await (await element()).contentFrame();
      if (!inner || !hasDocument(inner)) continue;
      const [x, y] = [Math.max(0, clip.x - label.x), Math.max(0, clip.y - label.y)];
      const right = Math.min(label.width, clip.x + clip.width - label.x);
      const bottom = Math.min(label.height, clip.y + clip.height - label.y);
      await this.read(inner, shifted(label), { x, y, width: right - x, height: bottom - y }, depth + 1);
    }
  }
}

/** A frame that is lazy or was refused has nothing to run a script in, and `evaluate` would wait for it. */
export function hasDocument(frame: Frame): boolean {
  return !frame.detached && /^(https?|about|blob|data):/.test(frame.url());
}
