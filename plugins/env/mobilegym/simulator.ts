// These functions run in MobileGym's page, so each may use nothing outside its own body.
import type { Action, Point } from 'recipe-rl';
import type { PageBoot } from './page-boot.js';
import type { PageTime } from './page-time.js';

interface Pixel {
  readonly x: number;
  readonly y: number;
}

declare const pageBoot: PageBoot;
declare const pageTime: PageTime;
declare const __SIM_TIME__: { setSimulatedTime(time: number, flowing: boolean): void };
declare const __OS__: { openApp(id: string): void; getAppRoute(): object | null; handleBack(): void; goHome(): void };
declare const __SIM__: {
  getState(): object;
  setState(patch: unknown, options: { deep: boolean; reload: boolean }): void;
  resetState(): Promise<void>;
  waitForData(apps: readonly string[]): Promise<void>;
};
declare const __SIM_INPUT__: Record<'tap' | 'doubleTap' | 'longPress', (x: number, y: number) => unknown> &
  Record<'swipe' | 'drag', (from: Pixel, to: Pixel, options: { ms: number }) => unknown> &
  Record<'enter' | 'recent', () => void> & { type(text: string, options: { clear: boolean }): Promise<void> };

export async function booted(): Promise<void> {
  const names = ['__SIM__', '__SIM_FS__', '__SIM_INPUT__', '__OS__'];
  while (!names.every((name) => name in window)) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** Makes the next load that of a new phone. */
export async function clearState(): Promise<void> {
  pageBoot.forgetAtNextLoad();
  if (!pageBoot.hasFirstFiles()) await __SIM__.resetState();
}

export function reveal(): void {
  pageBoot.reveal();
}

/** Makes what follows depend on the task alone. */
export async function begin(seed: number, apps: readonly string[]): Promise<void> {
  pageBoot.seed(seed);
  await __SIM__.waitForData(apps);
}

export function setClock(time: number): void {
  pageTime.release();
  __SIM_TIME__.setSimulatedTime(time, false);
}

/** Importing a module that the page has asked for resolves when it has run, which its download does not tell. */
export async function settle(ms: number, modules: readonly string[]): Promise<void> {
  await Promise.allSettled(modules.map((url) => import(url)));
  await pageTime.skip(ms);
}

/** The route and the state, as JSON. */
export function read(): string {
  const plain = (_: string, value: unknown): unknown => {
    if (value instanceof Node || value instanceof Window) return undefined;
    return value instanceof Error ? { message: value.message, name: value.name } : value;
  };
  return JSON.stringify({ route: __OS__.getAppRoute() ?? {}, state: __SIM__.getState() }, plain);
}

export function write(patch: unknown, deep: boolean): void {
  __SIM__.setState(patch, { deep, reload: false });
}

/** False when text was to be typed and no field has the focus. An `open_app` holds an app's id. */
export async function perform(action: Action): Promise<boolean> {
  // CSS pixels, inside the 1080 by 2400 device pixels.
  const at = ([x, y]: Point): Pixel => ({ x: Math.max(0, Math.min(x * 1080, 1079)) / 3, y: Math.max(0, Math.min(y * 2400, 2399)) / 3 });
  switch (action.type) {
    case 'tap':
    case 'double_tap':
    case 'long_press': {
      const { x, y } = at(action.point);
      await __SIM_INPUT__[({ tap: 'tap', double_tap: 'doubleTap', long_press: 'longPress' } as const)[action.type]](x, y);
      break;
    }
    case 'swipe':
    case 'drag':
      await __SIM_INPUT__[action.type](at(action.from), at(action.to), { ms: 400 });
      break;
    case 'type':
      return __SIM_INPUT__.type(action.text, { clear: action.clear ?? false }).then(
        () => true,
        () => false,
      );
    case 'enter':
    case 'recent':
      __SIM_INPUT__[action.type]();
      break;
    case 'back':
      __OS__.handleBack();
      break;
    case 'home':
      __OS__.goHome();
      break;
    case 'open_app':
      __OS__.openApp(action.app);
  }
  return true;
}
