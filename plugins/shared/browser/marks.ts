// Set-of-mark screenshots: a number is drawn beside each element that can be acted on, and an action names that number.
// The env says which elements; how they are numbered, and where and how the numbers are drawn, is the same in every env.
import minBy from 'lodash/minBy.js';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import type { JSHandle, Page } from 'puppeteer-core';
import { Random } from 'recipe-rl';
import { draw, measure, type Badge, type Box, type Layout } from './marks-page.js';

/** The size of a mark of one digit, in CSS pixels. The digit is stretched to it. */
export interface MarkSize {
  readonly width: number;
  readonly height: number;
}

/** Up to this many marks have one digit each. */
const DIGITS = 9;
/** Between a label and its mark, in CSS pixels. */
const GAP = 2;
/** A place is given up for the next one when text, labels and marks take this share of it more. */
const PREFERENCE = 0.1;

/**
 * A number for each of `count` elements, drawn from `key` without repeats. Each is as likely to be any of 1 to 9, however few
 * the elements are, so a number says nothing of its element, and only the screen says which numbers there are.
 */
export function markNumbers(count: number, ...key: readonly (string | number)[]): number[] {
  return new Random('marks', ...key).shuffled(range(1, Math.max(count, DIGITS) + 1)).slice(0, count);
}

function overlap(a: Box, b: Box): number {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  const height = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
  return Math.max(0, width) * Math.max(0, height);
}

/** Right of it, left of it, above, below and on it. */
function placesAround({ x, y, width, height }: Box, mark: MarkSize): [x: number, y: number][] {
  const [centre, middle] = [x + (width - mark.width) / 2, y + (height - mark.height) / 2];
  return [[x + width + GAP, middle], [x - mark.width - GAP, middle], [centre, y - mark.height], [centre, y + height], [centre, middle]];
}

/**
 * Each mark goes just after its element's label if there is room, and else to the place around it where it covers least.
 * Untrained, SmolVLM-256M pairs a name with the number after it about twice as often as with the number before it.
 */
export function placeMarks({ screen, labels, texts }: Layout, numbers: readonly number[], size: MarkSize): Badge[] {
  const badges: Badge[] = [];
  for (const [index, label] of labels.entries()) {
    const text = String(numbers[index]);
    const mark = { width: size.width * text.length, height: size.height };
    const within = (at: number, most: number): number => Math.round(Math.max(0, Math.min(at, most)));
    const places = placesAround(label, mark).map(([x, y], rank) => {
      const box = { ...mark, x: within(x, screen.width - mark.width), y: within(y, screen.height - mark.height) };
      const covered = sumBy([...texts, ...labels, ...badges], (other) => overlap(box, other)) / (mark.width * mark.height);
      return { box, cost: covered + PREFERENCE * rank };
    });
    badges.push({ ...minBy(places, 'cost')!.box, text });
  }
  return badges;
}

interface Marks {
  readonly numbers: readonly number[];
  readonly size: MarkSize;
}

/** Gives what `capture` does while `numbers` are drawn beside the labels of `layout`. The page is left as it was. */
export async function withMarksAt<T>(page: Page, layout: Layout, { numbers, size }: Marks, capture: () => Promise<T>): Promise<T> {
  await page.evaluate(draw, placeMarks(layout, numbers, size));
  const captured = await capture();
  await page.evaluate(draw, []);
  return captured;
}

/** The same beside `elements`, and it lets go of that handle. */
export async function withMarks<T>(page: Page, elements: JSHandle<Element[]>, marks: Marks, capture: () => Promise<T>): Promise<T> {
  const captured = await withMarksAt(page, await elements.evaluate(measure), marks, capture);
  await elements.dispose();
  return captured;
}
