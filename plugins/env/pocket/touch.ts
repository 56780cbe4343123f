// Applies an agent's action to the phone: a tap becomes the command of the tile under it.
import type { Action, Point } from 'recipe-rl';
import { goBack, press, scroll, typeText, type Command, type Phone } from './phone.js';
import { HEIGHT, ROWS, view, WIDTH } from './view.js';

const SECONDS_PER_ACTION = 4;

/** What a tap here would do. A point beyond the screen counts as its edge. */
export function commandAt(phone: Phone, point: Point): Command | undefined {
  const x = Math.max(0, Math.min(point[0] * WIDTH, WIDTH - 1));
  const y = Math.max(0, Math.min(point[1] * HEIGHT, HEIGHT - 1));
  return view(phone).findLast((tile) => x >= tile.x && x < tile.x + tile.width && y >= tile.y && y < tile.y + tile.height)?.command;
}

/** Changes the phone in place. */
export function act(phone: Phone, action: Action): void {
  phone.clock += SECONDS_PER_ACTION;
  if (phone.locked) {
    if (action.type === 'swipe' && action.from[1] - action.to[1] >= 1 / ROWS) delete phone.locked;
    return;
  }
  switch (action.type) {
    case 'tap': {
      const command = commandAt(phone, action.point);
      if (command) press(phone, command);
      return;
    }
    case 'swipe':
      return scroll(phone, Math.round((action.from[1] - action.to[1]) * ROWS));
    case 'type':
      return typeText(phone, action.text);
    case 'back':
      return goBack(phone);
    case 'home':
      phone.front = null;
      return;
    case 'wait':
      return;
    default:
      throw new Error(`pocket has no ${action.type} action`);
  }
}
