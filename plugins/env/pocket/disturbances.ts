// What corruptions can do to the phone: lock it, open a second app, touch it at random, and so on.
import isEqual from 'lodash/isEqual.js';
import uniqWith from 'lodash/uniqWith.js';
import type { Disturbance, Image, Random } from 'recipe-rl';
import { imageFromRgb, resizeBicubic } from 'recipe-rl/env';
import type { PocketOptions } from 'recipe-rl/schemas';
import { isMet, type Goal } from './goals.js';
import { appOf, press, type Command, type Phone } from './phone.js';
import { PAGE } from './style.js';
import { view, WALLPAPER } from './view.js';

const DISTURBANCES = ['second_app', 'stray_touch', 'minimize', 'lock', 'disconnect', 'skip_setup', 'wallpaper'] as const;

export function disturbancesOf({ train, gestures }: PocketOptions): readonly Disturbance['type'][] {
  // A drill is a picture, with no phone behind it to disturb.
  if (train === 'lessons') return [];
  // Only a swipe unlocks the phone, and only `back` leaves a page that a stray touch opened.
  return DISTURBANCES.filter((type) => gestures || (type !== 'lock' && type !== 'stray_touch'));
}

/** How much of the wallpaper shows through each background. */
const SHOWING = new Map([
  [parseInt(WALLPAPER.slice(1), 16), 1],
  [parseInt(PAGE.slice(1), 16), 0.35],
]);

/** A stray touch neither does the task nor spoils it for good, and puts nothing in a basket that the agent will pay for. */
function isHarmless(phone: Phone, command: Command, goals: readonly Goal[]): boolean {
  if (['ok', 'submit', 'commit'].includes(command.do)) return false;
  const after = structuredClone(phone);
  press(after, command);
  const holdings = ({ apps }: Phone): number[][] => apps.map((app) => [app.items.length, app.pending.length]);
  return isEqual(holdings(after), holdings(phone)) && goals.every((goal) => isMet(phone, goal) || !isMet(after, goal));
}

function touchAtRandom(phone: Phone, goals: readonly Goal[], random: Random): void {
  const commands = uniqWith(view(phone).flatMap((tile) => tile.command ?? []), isEqual);
  const harmless = commands.filter((command) => isHarmless(phone, command, goals));
  if (harmless.length > 0) press(phone, random.pick(harmless));
}

/** A task's set-up opens an app, and may then open an item's page. */
function undoSetup(phone: Phone, steps: number): void {
  const app = appOf(phone, phone.front);
  const opensPage = app?.page.kind === 'item';
  if (opensPage) app.page = { kind: 'list' };
  if (steps > Number(opensPage)) phone.front = null;
}

/** Changes the phone in place. */
export function disturb(phone: Phone, goals: readonly Goal[], what: Exclude<Disturbance, { type: 'wallpaper' }>, random: Random): void {
  switch (what.type) {
    case 'second_app': {
      const inUse = [phone.front, ...goals.map((goal) => goal.app)];
      phone.beside = random.pick(phone.apps.map((app) => app.design.id).filter((id) => !inUse.includes(id)));
      return;
    }
    case 'stray_touch':
      return touchAtRandom(phone, goals, random);
    case 'minimize':
      phone.front = null;
      return;
    case 'lock':
      phone.locked = true;
      return;
    case 'disconnect':
      phone.offline = true;
      return;
    case 'skip_setup':
      return undoSetup(phone, what.steps);
  }
}

/** Lays the wallpaper in wherever a screenshot shows a bare background. */
export function withWallpaper({ width, height, rgb: plain }: Image, wallpaper: Image): Image {
  const picture = resizeBicubic(wallpaper, width, height);
  const rgb = new Uint8Array(plain);
  for (let at = 0; at < rgb.length; at += 3) {
    const share = SHOWING.get((rgb[at]! << 16) | (rgb[at + 1]! << 8) | rgb[at + 2]!);
    if (share) for (let byte = at; byte < at + 3; byte++) rgb[byte] = Math.round(rgb[byte]! + (picture[byte]! - rgb[byte]!) * share);
  }
  return imageFromRgb(width, height, rgb);
}
