// The scripted policy whose actions are the demonstrations.
import isEqual from 'lodash/isEqual.js';
import type { Action, Point, Random } from 'recipe-rl';
import { isMet, markingOf, type Goal } from './goals.js';
import { appOf, itemOf, showsMark, VISIBLE_ROWS, type App, type Command, type Phone } from './phone.js';
import { CELL, COLUMNS, commandFor, HEIGHT, ROWS, view, WIDTH } from './view.js';

const BACK: Action = { type: 'back' };
const LOW: Point = [2.5 / COLUMNS, 6.5 / ROWS];
const HIGH: Point = [2.5 / COLUMNS, 2.5 / ROWS];

/** A tap on the centre of any cell that gives this command: all of them are right. Undefined when it is not on the screen. */
export function tapFor(phone: Phone, command: Command, random: Random): Action | undefined {
  const points = view(phone)
    .filter((tile) => isEqual(tile.command, command))
    .flatMap((tile) =>
      Array.from({ length: tile.width / CELL }, (_, cell): Point => [(tile.x + (cell + 0.5) * CELL) / WIDTH, (tile.y + CELL / 2) / HEIGHT]),
    );
  return points.length > 0 ? { type: 'tap', point: random.pick(points) } : undefined;
}

/** The goal's change shows on the screen and only waits to be committed. */
function isPending(app: App, goal: Goal): boolean {
  const marking = markingOf(goal.verb);
  const item = itemOf(app, goal.item);
  return marking !== undefined && item !== undefined && showsMark(app, item, marking.mark) === marking.value;
}

/** A correct next action from any state; `abort` when the goals can no longer be met. */
export function expertAction(phone: Phone, goals: readonly Goal[], random: Random): Action {
  const unmet = goals.filter((goal) => !isMet(phone, goal));
  if (!unmet[0]) return { type: 'done' };
  const app = appOf(phone, unmet[0].app)!;
  const tap = (command: Command): Action | undefined => tapFor(phone, command, random);
  if (phone.locked) return { type: 'swipe', from: LOW, to: HIGH };
  if (phone.beside) return tap({ do: 'unsplit' })!;
  if (phone.offline) return tap({ do: 'connect' })!;
  if (phone.front !== app.design.id) return tap({ do: 'launch', app: app.design.id }) ?? { type: 'home' };

  const reach = (command: Command): Action | undefined => {
    return app.sheet?.kind === 'confirm' && isEqual(app.sheet.command, command) ? tap({ do: 'ok' }) : tap(command);
  };
  const enter = (text: string): Action => {
    if (app.field.text === text) return tap({ do: 'submit' })!;
    if (app.field.text !== '') return BACK;
    return app.field.focused ? { type: 'type', text } : tap({ do: 'focus' })!;
  };

  const goal = unmet.find((candidate) => candidate.app === app.design.id && !isPending(app, candidate));
  if (!goal) return reach({ do: 'commit' }) ?? BACK;
  if (goal.verb === 'add') {
    if (app.page.kind === 'form') return enter(goal.item);
    // The commit button takes the New button's place.
    return tap({ do: 'new' }) ?? reach({ do: 'commit' }) ?? BACK;
  }
  const index = app.items.findIndex((item) => item.name === goal.item);
  if (index < 0) return { type: 'abort' };
  if (goal.verb === 'send' && isEqual(app.page, { kind: 'item', item: goal.item })) return enter(goal.text!);

  const control = markingOf(goal.verb)?.mark ?? (goal.verb === 'delete' ? 'delete' : 'open');
  const direct = reach(commandFor(control, goal.item));
  if (direct) return direct;
  if (app.sheet || app.page.kind !== 'list') return BACK;
  if (index < app.scroll) return { type: 'swipe', from: HIGH, to: LOW };
  if (index >= app.scroll + VISIBLE_ROWS) return { type: 'swipe', from: LOW, to: HIGH };
  return tap(commandFor(app.design.row.includes('menu') ? 'menu' : 'open', goal.item))!;
}
