// Checks that the browser has a font for a page's text, since a model would otherwise be shown empty boxes.
import type { Page } from 'puppeteer-core';
import { CheckError } from 'recipe-rl';
import { announce } from 'recipe-rl/experimental';
import { installCommand } from './find.js';

/**
 * Runs in the page. A character has no glyph when it draws the same pixels as U+10FFFF, which no font has.
 * `document.fonts.check()` cannot tell: it is true either way.
 */
function missingGlyphs(characters: string[], fontFamily: string): string[] {
  const size = 32;
  const canvas = Object.assign(document.createElement('canvas'), { width: size, height: size });
  const context = canvas.getContext('2d', { willReadFrequently: true })!;
  context.font = `24px ${fontFamily}`;
  const draw = (character: string): Uint8ClampedArray => {
    context.clearRect(0, 0, size, size);
    context.fillText(character, 2, 26);
    return context.getImageData(0, 0, size, size).data;
  };
  const box = draw('\u{10FFFF}');
  return characters.filter((character) => draw(character).every((byte, i) => byte === box[i]));
}

/** Stops the run if the page would draw any character of `text` as an empty box. `fontFamily` is a CSS value. */
export async function assertGlyphs(page: Page, text: string, fontFamily: string): Promise<void> {
  const characters = [...new Set(text.replace(/[\s\p{C}]/gu, ''))];
  const missing = await page.evaluate(missingGlyphs, characters, fontFamily);
  if (missing.length === 0) return announce({ type: 'glyphs', characters: characters.length });
  throw new CheckError(
    `the browser has no font for ${missing.length} of the page's characters, such as ${missing.slice(0, 6).join(' ')}: ` +
      `the model would see empty boxes\n  install a font that has them: ${installCommand('fonts')}`,
  );
}
