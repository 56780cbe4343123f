// Carries out an action with real mouse and key events, as a person would. One that makes no sense on this page only wastes the turn.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KeyInput, Page } from 'puppeteer-core';
import { RecipeError, type Action } from 'recipe-rl';
import { selectFocused, setValue } from './page-scripts.js';
import type { View, ViewItem } from './view.js';
import type { Visit } from './visit.js';

export const ACTIONS: readonly Action['type'][] = [
  'click', 'double_click', 'mouse_over', 'type', 'select', 'hotkey', 'enter', 'scroll', 'back', 'wait', 'noop',
];

/** No shortcut is among them: those reach the browser itself, and the clipboard that all episodes share. */
const KEYS: readonly KeyInput[] = [
  'Enter', 'Escape', 'Tab', 'Space', 'Backspace', 'Delete', 'ArrowUp', 'ArrowDown', 'ArrowLeft', 'ArrowRight', 'Home', 'End',
];
/** Fields whose value is picked, not typed. */
const PICKED = ['select', 'date', 'time', 'datetime-local', 'month', 'week', 'color', 'range'];
const LONGEST_WAIT_SECONDS = 5;

async function click(page: Page, item: ViewItem, count = 1): Promise<void> {
  const { x, y } = await item.locate();
  // The browser's own list of options is no part of the page, and would swallow the next click.
  await (item.description.kind === 'select' ? page.mouse.move(x, y) : page.mouse.click(x, y, { count }));
}

/** A line break at the end of `text` presses Enter. */
async function fill(visit: Visit, item: ViewItem | undefined, text: string): Promise<void> {
  const { page } = visit;
  const characters = [...text.replace(/\n$/, '')];
  if (item && PICKED.includes(item.description.kind)) {
    const isSet = await (await item.element()).evaluate(setValue, characters.join(''));
    if (!isSet) return visit.note('There is no option', characters.join(''));
  } else {
    if (item && item.description.value === undefined) return visit.note('That is no field.');
    if (item) await click(page, item);
    if (!(await (item?.frame ?? page).evaluate(selectFocused))) return visit.note('That is no field.');
    // Only the last character is a key press, for the apps that listen for keys: each costs two calls into the browser.
    const last = characters.pop();
    if (characters.length > 0) await page.keyboard.sendCharacter(characters.join(''));
    await (last === undefined ? page.keyboard.press('Delete') : page.keyboard.type(last));
  }
  if (text.endsWith('\n')) await page.keyboard.press('Enter');
}

/** `ids` are what the agent calls the view's items. */
export async function perform(visit: Visit, view: View, ids: readonly number[], action: Action): Promise<void> {
  const { page } = visit;
  const element = 'element' in action ? action.element : undefined;
  const item = element === undefined ? undefined : view.items[ids.indexOf(element)];
  if (element !== undefined && !item) return visit.note(`There is no element ${element}.`);
  switch (action.type) {
    case 'click':
      return click(page, item!);
    case 'double_click':
      return click(page, item!, 2);
    case 'mouse_over':
      return item!.locate().then(({ x, y }) => page.mouse.move(x, y));
    case 'type':
    case 'select':
      return fill(visit, item, action.text);
    case 'enter':
      return page.keyboard.press('Enter');
    case 'hotkey': {
      const key = KEYS.find((name) => name.toLowerCase() === action.keys.join('+').toLowerCase());
      return key ? page.keyboard.press(key) : visit.note(`The keys are ${KEYS.join(', ')}.`);
    }
    case 'scroll':
      return view.scroll(action.direction);
    case 'back':
      return visit.back();
    case 'wait':
      return sleep(1000 * Math.min(action.seconds, LONGEST_WAIT_SECONDS));
    case 'noop':
      return;
    default:
      throw new RecipeError(`env web takes ${ACTIONS.join(', ')}, but not ${action.type}`);
  }
}
