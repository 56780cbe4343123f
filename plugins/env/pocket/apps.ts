// The bundled apps, as data.
import type { AppId, Topic } from './lexicon.js';

/** What can be true of an item in a list. */
export const MARKS = ['on', 'starred', 'called', 'playing', 'bought', 'ticked'] as const;
export type Mark = (typeof MARKS)[number];

/** A button that belongs to one item. */
export type Control = Mark | 'delete';

/** An app is a list of items. Apps differ in what can be done to an item, and in where they keep the button for it. */
export interface AppDesign {
  readonly id: AppId;
  readonly colour: string;
  /** What a tap on a row does, away from its buttons. */
  readonly rowTap: 'open' | Mark;
  /** At most two buttons at the end of each row. `menu` opens a sheet with the `more` controls. */
  readonly row: readonly (Control | 'menu')[];
  /** The controls on an item's own page, or in its menu. */
  readonly more: readonly Control[];
  /** An item's page is a conversation. */
  readonly chat?: boolean;
  /** There is a New button. Its form opens with the keyboard up, or waits for a tap on the field. */
  readonly form?: 'focused' | 'unfocused';
  /** Changes to these marks count only once the button at the bottom is pressed. */
  readonly commit?: { readonly label: 'save' | 'pay'; readonly marks: readonly Mark[] };
  /** What asks "Are you sure?" first, and on which side OK is. */
  readonly confirm?: { readonly before: readonly ('delete' | 'commit')[]; readonly ok: 'left' | 'right' };
}

export const APPS = {
  settings: { id: 'settings', topic: 'settings', colour: '#546e7a', rowTap: 'on', row: ['on'], more: [] },
  contacts: {
    id: 'contacts',
    topic: 'people',
    colour: '#1e78d6',
    rowTap: 'open',
    row: ['called'],
    more: ['starred', 'delete'],
    form: 'focused',
    confirm: { before: ['delete'], ok: 'right' },
  },
  chat: { id: 'chat', topic: 'people', colour: '#1f9d55', rowTap: 'open', row: [], more: [], chat: true },
  clock: { id: 'clock', topic: 'times', colour: '#5e48c2', rowTap: 'open', row: ['on'], more: ['delete'], form: 'unfocused' },
  music: { id: 'music', topic: 'genres', colour: '#d93664', rowTap: 'playing', row: ['menu'], more: ['starred', 'delete'] },
  shop: {
    id: 'shop',
    topic: 'groceries',
    colour: '#ea6c12',
    rowTap: 'open',
    row: ['starred', 'bought'],
    more: [],
    commit: { label: 'pay', marks: ['bought'] },
    confirm: { before: ['commit'], ok: 'right' },
  },
  todo: {
    id: 'todo',
    topic: 'chores',
    colour: '#0d9494',
    rowTap: 'open',
    row: ['ticked', 'delete'],
    more: ['starred'],
    form: 'focused',
    confirm: { before: ['delete'], ok: 'left' },
  },
} as const satisfies Partial<Record<AppId, AppDesign & { readonly topic: Topic }>>;

export type BundledApp = keyof typeof APPS;

/** The marks that this app lets its user change. */
export function marksOf(design: AppDesign): Mark[] {
  const controls: readonly string[] = [design.rowTap, ...design.row, ...design.more];
  return MARKS.filter((mark) => controls.includes(mark));
}
