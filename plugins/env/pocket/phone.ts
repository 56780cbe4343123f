// The phone's state, and what each command does to it.
import type { AppDesign, Mark } from './apps.js';
import type { AppId, Language } from './lexicon.js';

/** How many rows of a list fit on the screen. */
export const VISIBLE_ROWS = 6;

export interface Item {
  readonly name: string;
  marks: Mark[];
  readonly sent: { readonly text: string; readonly at: number }[];
}

/** What a tap on a part of the screen does. */
export type Command =
  | { readonly do: 'launch'; readonly app: AppId }
  | { readonly do: 'open' | 'menu' | 'delete'; readonly item: string }
  | { readonly do: 'toggle'; readonly item: string; readonly mark: Mark }
  | { readonly do: 'new' | 'focus' | 'submit' | 'commit' | 'ok' | 'dismiss' | 'unsplit' | 'connect' };

/** An app keeps its place while another is in front. */
export interface App {
  readonly design: AppDesign;
  items: Item[];
  /** The index of the first visible row. */
  scroll: number;
  page: { readonly kind: 'list' | 'form' } | { readonly kind: 'item'; readonly item: string };
  sheet: { readonly kind: 'menu'; readonly item: string } | { readonly kind: 'confirm'; readonly command: Command } | null;
  field: { text: string; focused: boolean };
  /** Toggles that show on the screen but are not yet committed. */
  pending: { readonly item: string; readonly mark: Mark }[];
}

/** The whole phone, as JSON. */
export interface Phone {
  readonly language: Language;
  /** Seconds since midnight. Only actions move it. */
  clock: number;
  /** Null on the home screen. */
  front: AppId | null;
  /** In the order of their icons. */
  readonly apps: App[];
  /** The app in the lower half of a split screen. Only a disturbance brings this about, or the two states below. */
  beside?: AppId;
  locked?: boolean;
  offline?: boolean;
}

export function newApp(design: AppDesign, items: Item[]): App {
  return { design, items, scroll: 0, page: { kind: 'list' }, sheet: null, field: { text: '', focused: false }, pending: [] };
}

export function appOf(phone: Phone, id: AppId | null): App | undefined {
  return phone.apps.find((app) => app.design.id === id);
}

export function itemOf(app: App, name: string): Item | undefined {
  return app.items.find((item) => item.name === name);
}

/** The mark as the screen shows it, pending changes included. */
export function showsMark(app: App, item: Item, mark: Mark): boolean {
  return item.marks.includes(mark) !== app.pending.some((change) => change.item === item.name && change.mark === mark);
}

export function press(phone: Phone, command: Command): void {
  if (command.do === 'launch') phone.front = command.app;
  if (command.do === 'unsplit' || (command.do === 'launch' && command.app === phone.beside)) delete phone.beside;
  if (command.do === 'connect') delete phone.offline;
  if (command.do === 'launch' || command.do === 'unsplit' || command.do === 'connect') return;
  const app = appOf(phone, phone.front)!;
  if (phone.offline && needsNetwork(app, command)) return;
  const asks: readonly string[] = app.design.confirm?.before ?? [];
  if (asks.includes(command.do)) app.sheet = { kind: 'confirm', command };
  else perform(app, command, phone.clock);
}

/** Calling, playing, sending and paying. */
function needsNetwork(app: App, command: Command): boolean {
  if (command.do === 'toggle') return command.mark === 'called' || command.mark === 'playing';
  if (command.do === 'ok') return app.sheet?.kind === 'confirm' && needsNetwork(app, app.sheet.command);
  return command.do === 'submit' ? app.page.kind === 'item' : command.do === 'commit' && app.design.commit?.label === 'pay';
}

function perform(app: App, command: Command, now: number): void {
  const { sheet } = app;
  app.sheet = null;
  switch (command.do) {
    case 'open':
      return show(app, { kind: 'item', item: command.item });
    case 'menu':
      app.sheet = { kind: 'menu', item: command.item };
      return;
    case 'toggle':
      return toggle(app, command.item, command.mark);
    case 'delete':
      app.items = app.items.filter((item) => item.name !== command.item);
      app.pending = app.pending.filter((change) => change.item !== command.item);
      show(app, { kind: 'list' });
      return scrollList(app, 0);
    case 'new':
      show(app, { kind: 'form' });
      app.field.focused = app.design.form === 'focused';
      return;
    case 'focus':
      app.field.focused = true;
      return;
    case 'submit':
      return submit(app, now);
    case 'commit':
      for (const { item, mark } of app.pending.splice(0)) flip(itemOf(app, item)!, mark);
      return;
    case 'ok':
      if (sheet?.kind === 'confirm') perform(app, sheet.command, now);
  }
}

function show(app: App, page: App['page']): void {
  app.page = page;
  app.field = { text: '', focused: false };
}

function flip(item: Item, mark: Mark): void {
  item.marks = item.marks.includes(mark) ? item.marks.filter((other) => other !== mark) : [...item.marks, mark];
}

function toggle(app: App, item: string, mark: Mark): void {
  if (!app.design.commit?.marks.includes(mark)) return flip(itemOf(app, item)!, mark);
  const others = app.pending.filter((change) => change.item !== item || change.mark !== mark);
  app.pending = others.length < app.pending.length ? others : [...others, { item, mark }];
}

function submit(app: App, now: number): void {
  const text = app.field.text.trim();
  if (text === '') return;
  if (app.page.kind === 'item') {
    itemOf(app, app.page.item)!.sent.push({ text, at: now });
    show(app, app.page);
    return;
  }
  if (!itemOf(app, text)) app.items.unshift({ name: text, marks: [], sent: [] });
  app.scroll = 0;
  show(app, { kind: 'list' });
}

function scrollList(app: App, rows: number): void {
  app.scroll = Math.max(0, Math.min(app.scroll + rows, app.items.length - VISIBLE_ROWS));
}

/** Positive `rows` bring later items into view. */
export function scroll(phone: Phone, rows: number): void {
  const app = appOf(phone, phone.front);
  if (app?.page.kind === 'list' && !app.sheet) scrollList(app, rows);
}

/** Appends to the focused field; without one the text is lost. */
export function typeText(phone: Phone, text: string): void {
  const app = appOf(phone, phone.front);
  if (app?.field.focused) app.field.text += text;
}

/** Closes a sheet, or else leaves the page. It never leaves the app: that takes `home`. */
export function goBack(phone: Phone): void {
  const app = appOf(phone, phone.front);
  if (app?.sheet) app.sheet = null;
  else if (app) show(app, { kind: 'list' });
}
