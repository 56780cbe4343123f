// Lays the phone's state out as tiles of HTML, each with the command that a tap on it gives.
import escape from 'lodash/escape.js';
import type { Control } from './apps.js';
import { APP_NAMES, LABELS, type Language } from './lexicon.js';
import { appOf, itemOf, showsMark, VISIBLE_ROWS, type App, type Command, type Item, type Phone } from './phone.js';
import { icon } from './style.js';

/** The screen is a grid of cells, each one image token of a Qwen3-VL model. Sizes are in pixels. */
export const CELL = 32;
export const COLUMNS = 4;
export const ROWS = 8;
export const WIDTH = COLUMNS * CELL;
export const HEIGHT = ROWS * CELL;

const STATUS_HEIGHT = 12;
export const WALLPAPER = '#27365c';
const ALERT = '#b3261e';
/** No more than this fits across the screen, so what the agent types cannot make a tile large. */
const MAX_CHARACTERS = 40;

/** A rectangle of the screen. Its HTML and size alone decide its pixels. */
export interface Tile {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
  readonly html: string;
  readonly command?: Command;
}

/** A tile before it has a place. */
interface Piece {
  readonly columns: number;
  readonly html: string;
  readonly command?: Command;
}

/** Pieces side by side, as wide as the screen. */
interface Band {
  readonly height: number;
  readonly pieces: readonly Piece[];
}

function text(content: string): string {
  return escape(content.slice(0, MAX_CHARACTERS));
}

function piece(columns: number, classes: string, content = '', options: { colour?: string; command?: Command } = {}): Piece {
  const style = options.colour ? ` style="--app:${options.colour}"` : '';
  return { columns, html: `<div class="${classes}"${style}>${content}</div>`, command: options.command };
}

function row(...pieces: Piece[]): Band {
  return { height: CELL, pieces };
}

function heightOf(bands: readonly Band[]): number {
  return bands.reduce((sum, band) => sum + band.height, 0);
}

/** `top` and `bottom`, with empty rows between them to fill the screen. */
function spread(top: readonly Band[], bottom: readonly Band[], filler = piece(COLUMNS, '')): Band[] {
  const gap = (HEIGHT - heightOf(top) - heightOf(bottom)) / CELL;
  return [...top, ...Array.from({ length: gap }, () => row(filler)), ...bottom];
}

function timeOf(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  return `${Math.floor(minutes / 60) % 24}:${String(minutes % 60).padStart(2, '0')}`;
}

function header(phone: Phone, title: string, colour: string): Band[] {
  return [
    { height: STATUS_HEIGHT, pieces: [piece(COLUMNS, 'status', `${timeOf(phone.clock)}<i class="battery"></i>`, { colour })] },
    { height: CELL - STATUS_HEIGHT, pieces: [piece(COLUMNS, 'title', text(title), { colour })] },
  ];
}

function clockFace(phone: Phone): Band[] {
  const colour = WALLPAPER;
  return [...header(phone, '', colour), { height: 2 * CELL, pieces: [piece(COLUMNS, 'wallpaper time', timeOf(phone.clock), { colour })] }];
}

function lockScreen(phone: Phone): Band[] {
  const line = (content: string): Piece => piece(COLUMNS, 'wallpaper', content, { colour: WALLPAPER });
  return spread(clockFace(phone), [row(line(icon('lock'))), row(line(LABELS.unlock[phone.language]))], line(''));
}

function homeScreen(phone: Phone): Band[] {
  const colour = WALLPAPER;
  const empty = piece(1, 'wallpaper', '', { colour });
  const shelves: Band[] = [];
  for (let first = 0; first < phone.apps.length; first += COLUMNS) {
    const designs = Array.from({ length: COLUMNS }, (_, column) => phone.apps[first + column]?.design);
    const icons = designs.map((design) => {
      if (!design) return empty;
      const content = `<span class="icon" style="background:${design.colour}">${icon(design.id)}</span>`;
      return piece(1, 'wallpaper', content, { colour, command: { do: 'launch', app: design.id } });
    });
    const captions = designs.map((design) =>
      design ? piece(1, 'wallpaper caption', APP_NAMES[design.id][phone.language], { colour }) : empty,
    );
    shelves.push(row(...icons), row(...captions));
  }
  return spread(clockFace(phone), shelves, { ...empty, columns: COLUMNS });
}

export function commandFor(control: Control | 'menu' | 'open', item: string): Command {
  return control === 'delete' || control === 'menu' || control === 'open' ? { do: control, item } : { do: 'toggle', item, mark: control };
}

function controlPiece(app: App, item: Item, control: Control | 'menu'): Piece {
  const on = control !== 'delete' && control !== 'menu' && showsMark(app, item, control);
  const content = control === 'on' ? '<i class="switch"></i>' : icon(control);
  return piece(1, on ? 'row on' : 'row off', content, {
    colour: on ? app.design.colour : undefined,
    command: commandFor(control, item.name),
  });
}

function itemRow(app: App, item: Item): Band {
  const { rowTap, row: controls, colour } = app.design;
  const command = commandFor(rowTap, item.name);
  const ends = controls.map((control) => controlPiece(app, item, control));
  if (ends.length === 0) ends.push(piece(1, 'row off', icon('next'), { command }));
  if (ends.length === 1) {
    // A mark that has no button in the row still shows there.
    const hidden = rowTap !== 'open' && rowTap !== 'on' && !controls.includes(rowTap) && showsMark(app, item, rowTap);
    ends.unshift(hidden ? piece(1, 'row on', icon(rowTap), { colour, command }) : piece(1, 'row', '', { command }));
  }
  return row(piece(2, 'row label', text(item.name), { command }), ...ends);
}

function controlRows(app: App, item: Item, language: Language): Band[] {
  return app.design.more.map((control) =>
    row(piece(3, 'row label', LABELS[control][language], { command: commandFor(control, item.name) }), controlPiece(app, item, control)),
  );
}

function button(app: App, columns: number, label: string, command: Command, kind = ''): Piece {
  return piece(columns, '', `<span class="button ${kind}">${label}</span>`, { colour: app.design.colour, command });
}

function bottomBar(app: App, language: Language): Band {
  const { commit, form } = app.design;
  if (commit && app.pending.length > 0) return row(button(app, COLUMNS, LABELS[commit.label][language], { do: 'commit' }));
  if (form && app.page.kind === 'list') return row(piece(2, ''), button(app, 2, `+ ${LABELS.new[language]}`, { do: 'new' }, 'quiet'));
  return row(piece(COLUMNS, '', '<i class="handle"></i>'));
}

function fieldRow(app: App, label: string): Band {
  const { text: typed, focused } = app.field;
  const content = `<span class="field${focused ? ' focused' : ''}">${text(typed)}</span>`;
  return row(
    piece(3, '', content, { colour: app.design.colour, command: { do: 'focus' } }),
    button(app, 1, label, { do: 'submit' }, 'small'),
  );
}

function keyboard(app: App): Band[] {
  if (!app.field.focused) return [];
  const keys = ['qwertyuiop', 'asdfghjkl', 'zxcvbnm'].map((line) => `<p>${line.replace(/./g, '<kbd>$&</kbd>')}</p>`);
  return [{ height: 2 * CELL, pieces: [piece(COLUMNS, 'keyboard', keys.join(''))] }];
}

function page(phone: Phone, app: App): Band[] {
  const { language } = phone;
  const { id, colour, chat } = app.design;
  if (app.page.kind === 'form') {
    return spread([...header(phone, LABELS.new[language], colour), fieldRow(app, LABELS.save[language])], keyboard(app));
  }
  const top = header(phone, APP_NAMES[id][language], colour);
  if (app.page.kind !== 'item') {
    const rows = app.items.slice(app.scroll, app.scroll + VISIBLE_ROWS).map((item) => itemRow(app, item));
    return spread([...top, ...rows], [bottomBar(app, language)]);
  }
  const item = itemOf(app, app.page.item)!;
  const name = row(piece(2, 'row label', text(item.name)), piece(2, 'row'));
  if (chat) {
    const bubbles = item.sent
      .slice(-3)
      .map((sent) => row(piece(COLUMNS, '', `<span class="bubble">${text(sent.text)}</span>`, { colour })));
    return spread([...top, name, ...bubbles], [fieldRow(app, LABELS.send[language]), ...keyboard(app)]);
  }
  const portrait = { height: 2 * CELL, pieces: [piece(COLUMNS, '', `<span class="avatar">${icon(id)}</span>`, { colour })] };
  return spread([...top, portrait, name, ...controlRows(app, item, language)], [bottomBar(app, language)]);
}

function sheet(app: App, language: Language): Band[] {
  if (!app.sheet) return [];
  if (app.sheet.kind === 'menu')
    return [...controlRows(app, itemOf(app, app.sheet.item)!, language), row(piece(COLUMNS, '', '<i class="handle"></i>'))];
  const buttons = [button(app, 2, LABELS.cancel[language], { do: 'dismiss' }, 'quiet'), button(app, 2, LABELS.ok[language], { do: 'ok' })];
  return [row(piece(COLUMNS, '', LABELS.sure[language])), row(...(app.design.confirm?.ok === 'left' ? buttons.reverse() : buttons))];
}

function place(bands: readonly Band[], top: number): Tile[] {
  const tiles: Tile[] = [];
  let y = top;
  for (const { height, pieces } of bands) {
    let x = 0;
    for (const { columns, html, command } of pieces) {
      tiles.push({ x, y, width: columns * CELL, height, html, command });
      x += columns * CELL;
    }
    y += height;
  }
  return tiles;
}

/** The lower half of a split screen. A tap on it gives its app the whole screen; a tap on its cross closes it. */
function pane(app: App, language: Language): Tile[] {
  const { id, colour } = app.design;
  const command: Command = { do: 'launch', app: id };
  const cross = piece(1, 'notice', icon('close'), { colour, command: { do: 'unsplit' } });
  const rows = app.items.slice(0, ROWS / 2 - 1).map((item) => itemRow(app, item));
  const tiles = place([row(piece(COLUMNS - 1, 'title', APP_NAMES[id][language], { colour }), cross), ...rows], HEIGHT / 2);
  return tiles.map((tile) => (tile.command === cross.command ? tile : { ...tile, command }));
}

/** It lies in the title bar, so it hides no control. */
function offlineNotice(language: Language): Tile[] {
  const notice = piece(COLUMNS, 'notice', LABELS.offline[language], { colour: ALERT, command: { do: 'connect' } });
  return place([{ height: CELL - STATUS_HEIGHT, pieces: [notice] }], STATUS_HEIGHT);
}

/** The screen as tiles that cover it. A later tile lies over an earlier one. */
export function view(phone: Phone): Tile[] {
  if (phone.locked) return place(lockScreen(phone), 0);
  const beside = appOf(phone, phone.beside ?? null);
  return [...foreground(phone), ...(beside ? pane(beside, phone.language) : []), ...(phone.offline ? offlineNotice(phone.language) : [])];
}

function foreground(phone: Phone): Tile[] {
  const app = appOf(phone, phone.front);
  if (!app) return place(homeScreen(phone), 0);
  const tiles = place(page(phone, app), 0);
  const over = sheet(app, phone.language);
  if (over.length === 0) return tiles;
  const top = HEIGHT - heightOf(over);
  const shaded = tiles
    .filter((tile) => tile.y < top)
    .map((tile): Tile => ({ ...tile, html: `${tile.html}<div class="shade"></div>`, command: { do: 'dismiss' } }));
  return [...shaded, ...place(over, top)];
}
