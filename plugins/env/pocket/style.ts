// The screens' CSS and icons.
import type { Control } from './apps.js';
import type { AppId } from './lexicon.js';

export const FONT = 'Noto Sans CJK SC';
/** The background of an app's pages. */
export const PAGE = '#f1f3f7';

/**
 * `--app` is the app's colour. `geometricPrecision` turns hinting off, so the pixels do not depend on the system's font settings.
 * `will-change` gives each tile a layer of its own; without it, the anti-aliasing of a curve depends on the tile's place on the sheet.
 */
export const STYLE = `
  body { margin: 0; font: 400 13px/1 "${FONT}"; color: #1c2430; text-rendering: geometricPrecision; }
  .tile { position: absolute; overflow: hidden; will-change: transform; }
  .tile > div {
    position: absolute; inset: 0; display: flex; align-items: center; justify-content: center; white-space: pre; background: ${PAGE};
  }
  .tile > .shade { background: rgb(16 20 28 / 45%); }
  svg {
    width: 18px; height: 18px; flex: none; fill: none; stroke: currentColor; stroke-width: 2;
    stroke-linecap: round; stroke-linejoin: round;
  }
  .tile > .status { justify-content: space-between; padding: 2px 6px 0; font-size: 8px; color: #fff; background: var(--app); }
  .battery { width: 11px; height: 5px; border-radius: 2px; background: #fff; }
  .tile > .title { justify-content: start; padding: 0 5px 3px; font-weight: 700; color: #fff; background: var(--app); }
  .tile > .row { background: #fff; border-bottom: 1px solid #e3e7ee; }
  .tile > .label { justify-content: start; padding-left: 5px; }
  .off { color: #77818f; }
  .on { color: var(--app); }
  .on svg { fill: currentColor; }
  .switch { width: 12px; height: 12px; padding: 2px 12px 2px 2px; border-radius: 8px; background: #c3cad5; }
  .switch::after { content: ""; display: block; height: 12px; border-radius: 6px; background: #fff; }
  .on .switch { padding: 2px 2px 2px 12px; background: var(--app); }
  .button {
    flex: 1; margin: 0 4px; padding: 6px 0; border-radius: 12px; font-size: 12px; text-align: center; color: #fff; background: var(--app);
  }
  .button.quiet { color: var(--app); background: #dfe4ec; }
  .button.small { margin: 0 2px 0 0; padding: 7px 0; border-radius: 6px; font-size: 10px; }
  .field {
    flex: 1; height: 22px; margin: 0 3px; padding: 0 3px; overflow: hidden; line-height: 21px;
    border: 1px solid #b4bcc9; border-radius: 6px; background: #fff;
  }
  .field.focused { border-color: var(--app); }
  .field.focused::after { content: "|"; color: var(--app); }
  .bubble { margin: 0 5px 0 auto; padding: 6px 8px; border-radius: 12px 12px 2px; font-size: 12px; color: #fff; background: var(--app); }
  .avatar { width: 44px; height: 44px; border-radius: 22px; display: grid; place-items: center; color: #fff; background: var(--app); }
  .avatar svg { width: 26px; height: 26px; }
  .handle { width: 40px; height: 3px; margin-top: 20px; border-radius: 2px; background: #aab2bf; }
  .tile > .keyboard { flex-direction: column; gap: 3px; background: #d3d8e0; }
  .keyboard p { display: flex; gap: 1px; margin: 0; }
  .keyboard kbd { width: 11px; padding: 4px 0; border-radius: 2px; font: inherit; font-size: 8px; text-align: center; background: #fff; }
  .tile > .wallpaper { color: #fff; background: var(--app); }
  .tile > .time { font-size: 32px; font-weight: 400; }
  .tile > .caption { align-items: start; font-size: 7px; }
  .tile > .notice { font-size: 10px; font-weight: 700; color: #fff; background: var(--app); }
  .icon { width: 26px; height: 26px; border-radius: 7px; display: grid; place-items: center; }
`;

/** SVG paths in a box of 24 × 24. */
const PATHS: Record<Exclude<Control, 'on'> | 'menu' | 'next' | 'close' | 'lock' | AppId, string> = {
  starred: 'M12 3l2.8 6 6.2 .7-4.7 4.4 1.3 6.4-5.6-3.2-5.6 3.2 1.3-6.4L3 9.7 9.2 9z',
  called: 'M4 4h5l1 5-2 2q2 3 5 5l2-2 5 1v5C11 21 3 13 4 4z',
  playing: 'M7 4l13 8-13 8z',
  bought: 'M2 4h3l3 12h11l3-9H6M9 20h1M17 20h1',
  ticked: 'M4 4h16v16H4z',
  delete: 'M4 7h16M9 7V4h6v3M6 7l1 14h10l1-14M12 11v6',
  menu: 'M11.5 5h1M11.5 12h1M11.5 19h1',
  next: 'M10 7l5 5-5 5',
  close: 'M6 6l12 12M18 6L6 18',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 018 0v4',
  settings: 'M4 7h16M4 17h16M9 4v6M15 14v6',
  contacts: 'M8 8a4 4 0 108 0 4 4 0 10-8 0M4 21q8-11 16 0',
  chat: 'M4 5h16v11h-9l-5 4v-4H4z',
  clock: 'M3 12a9 9 0 1018 0 9 9 0 10-18 0M12 7v5l4 2',
  music: 'M9 18V5l11-2v13M4 18a2.5 2.5 0 105 0 2.5 2.5 0 10-5 0M15 16a2.5 2.5 0 105 0 2.5 2.5 0 10-5 0',
  shop: 'M5 8h14l1 13H4zM9 11V6q3-5 6 0v5',
  todo: 'M4 13l5 5L20 6',
  files: 'M3 5h7l2 3h9v11H3z',
  mail: 'M3 6h18v13H3zM3 6l9 8 9-8',
  maps: 'M12 22C1 10 7 3 12 3s11 7 0 19zM11.5 10h1',
};

export function icon(name: keyof typeof PATHS): string {
  // The tick is white, so it shows only once its box is filled.
  const tick = name === 'ticked' ? '<path d="M8 12l3 3 5-6" fill="none" stroke="#fff"/>' : '';
  return `<svg viewBox="0 0 24 24"><path d="${PATHS[name]}"/>${tick}</svg>`;
}
