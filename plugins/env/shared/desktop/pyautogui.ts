// An action as a line of Python that calls pyautogui, which is what OSWorld's and Windows Agent Arena's machines run.
import { RecipeError, type Action, type Point } from 'recipe-rl';

export const ACTIONS = [
  ...['tap', 'double_tap', 'right_click', 'hover', 'drag', 'scroll'],
  ...['type', 'enter', 'hotkey', 'key_down', 'key_up', 'wait', 'noop'],
] as Action['type'][];

interface Size {
  readonly width: number;
  readonly height: number;
}

/** Notches of the wheel. */
const SCROLL = 5;

/**
 * A Python string. Only letters, digits and blanks stand for themselves: newer OSWorld rewrites commands by regular
 * expression, so text that looked like a call could otherwise be lifted out of its quotes.
 */
export function quoted(text: string): string {
  const escape = (character: string): string => {
    const code = character.codePointAt(0)!;
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\U${code.toString(16).padStart(8, '0')}`;
  };
  return `'${text.replace(/[^A-Za-z0-9 ]/gu, escape)}'`;
}

function pixels([x, y]: Point, { width, height }: Size): string {
  if (!Number.isFinite(x) || !Number.isFinite(y)) throw new RecipeError(`(${x}, ${y}) is not a point`);
  const along = (fraction: number, size: number): number => Math.max(0, Math.min(size - 1, Math.round(fraction * size * 1000) / 1000));
  return `x=${along(x, width)}, y=${along(y, height)}`;
}

function typing(text: string, interval: number): string[] {
  const calls = text.split(/(<|\n$)/).filter((part) => part !== '');
  return calls.map((part) => {
    // On X11, pyautogui types > for <.
    if (part === '<') return "hotkey('shift', ',')";
    return part === '\n' ? "press('enter')" : `write(${quoted(part)}, interval=${interval})`;
  });
}

function callsOf(action: Action, screen: Size, interval: number): string[] {
  switch (action.type) {
    case 'tap':
      return [`click(${pixels(action.point, screen)})`];
    case 'double_tap':
      return [`doubleClick(${pixels(action.point, screen)})`];
    case 'right_click':
      return [`click(${pixels(action.point, screen)}, button='right')`];
    case 'hover':
      return [`moveTo(${pixels(action.point, screen)})`];
    case 'drag':
      return [`moveTo(${pixels(action.from, screen)})`, `dragTo(${pixels(action.to, screen)}, duration=1.0)`];
    case 'scroll': {
      const { direction, point } = action;
      const notches = direction === 'up' || direction === 'right' ? SCROLL : -SCROLL;
      const wheel = direction === 'up' || direction === 'down' ? 'scroll' : 'hscroll';
      return [`${wheel}(${notches}${point ? `, ${pixels(point, screen)}` : ''})`];
    }
    case 'type':
      return [
        ...(action.point ? callsOf({ type: 'tap', point: action.point }, screen, interval) : []),
        ...(action.clear ? ["hotkey('ctrl', 'a')", "press('backspace')"] : []),
        ...typing(action.text, interval),
      ];
    case 'enter':
      return ["press('enter')"];
    case 'hotkey':
      return [`hotkey(${action.keys.map(quoted).join(', ')})`];
    case 'key_down':
    case 'key_up':
      return action.keys.map((key) => `${action.type === 'key_down' ? 'keyDown' : 'keyUp'}(${quoted(key)})`);
    case 'noop':
      return [];
    default:
      throw new RecipeError(`a desktop has no action ${action.type}`);
  }
}

/** One line of Python for a machine that has imported pyautogui. `interval`: seconds between typed keys. A `wait` is the env's to do. */
export function commandOf(action: Action, screen: Size, interval: number): string {
  const calls = callsOf(action, screen, interval).map((call) => `pyautogui.${call}`);
  return calls.join('; ') || 'pass';
}
