// Replays a seed and its moves, and lists the elements. These functions run in the task's page, so each uses nothing outside its body.
import type { PageElement } from 'recipe-rl';
import type { Describe } from 'recipe-rl/plugins/shared/browser/controls.js';

/** A click on an element, by its id in the listing of that turn. `text` then replaces what the element holds, if it is a field. */
export interface Move {
  readonly element: number;
  readonly text?: string;
}

/** Everything that decides a state of a page. */
export interface Play {
  /** As MiniWoB's Python wrapper passes it. The string of the same digits would give another problem. */
  readonly seed: number;
  readonly moves: readonly Move[];
}

export interface Listing {
  readonly instruction: string;
  readonly elements: readonly PageElement[];
}

export interface Outcome {
  readonly first: Listing;
  readonly last: Listing;
  readonly over: boolean;
  readonly success: boolean;
}

/** What MiniWoB's `core/core.js` puts in every page. */
interface PageGlobals {
  core: { EPISODE_MAX_TIME: number; startEpisodeReal(): void; endEpisode(reward: number): void; getUtterance(): string };
  Math: { seedrandom(seed: number): void };
  WOB_DONE_GLOBAL: boolean;
  WOB_RAW_REWARD_GLOBAL: number;
  /** Not MiniWoB's: `replay` leaves here the elements of its last listing. */
  recipeListed: HTMLElement[];
}

/**
 * Runs in the page, so it may use nothing outside its own body. Each play starts a new episode.
 * Elements are read from the document, not by `core.getDOMInfo()`, whose refs repeat after an episode has ended.
 */
export function replay(plays: readonly Play[], describe: Describe): Outcome[] {
  const page = window as unknown as PageGlobals;
  if (typeof page.core?.startEpisodeReal !== 'function') throw new Error('its script core/core.js did not load');
  // Every ending is logged, and each line would be sent to this process.
  console.log = (): void => undefined;

  function clickable(): HTMLElement[] {
    const candidates = document.querySelectorAll<HTMLElement>('button, input, textarea, a, .alink');
    return [...candidates].filter((element) => {
      const box = element.getBoundingClientRect();
      return box.width > 0 && box.height > 0 && element.closest('#query') === null;
    });
  }

  function read(): Listing {
    page.recipeListed = clickable();
    const elements = page.recipeListed.map((element, index) => ({ id: index + 1, ...describe(element) }));
    return { instruction: page.core.getUtterance(), elements };
  }

  function make({ element: id, text }: Move): void {
    // An id that is not listed wastes the turn.
    const element = clickable()[id - 1];
    element?.click();
    element?.focus();
    if (text === undefined || !element?.matches('input:read-write, textarea:read-write')) return;
    (element as HTMLInputElement).select();
    // Unlike a new `value`, this sends the page its `input` event.
    document.execCommand('insertText', false, text);
  }

  return plays.map(({ seed, moves }) => {
    page.core.endEpisode(0);
    // The longest that setTimeout takes; one more overflows, and the episode times out at once.
    page.core.EPISODE_MAX_TIME = 2 ** 31 - 1;
    page.Math.seedrandom(seed);
    page.core.startEpisodeReal();

    const first = read();
    moves.forEach(make);
    const over = page.WOB_DONE_GLOBAL;
    // The raw reward, since the other one shrinks with the time on the clock.
    return { first, last: moves.length === 0 ? first : read(), over, success: over && page.WOB_RAW_REWARD_GLOBAL === 1 };
  });
}

/** Runs in the page, after `replay`: the elements of the last listing, with room made for a mark after each. */
export function makeRoom(pixels: number): HTMLElement[] {
  const ID = 'recipe-style';
  const style = document.getElementById(ID) ?? document.head.appendChild(Object.assign(document.createElement('style'), { id: ID }));
  // Without a caret or a focus ring, equal listings of one seed give equal screenshots.
  style.textContent =
    '* { caret-color: transparent !important; outline: none !important } html { overflow: hidden } ' +
    `[data-marked] { margin-right: ${pixels}px !important }`;
  const listed = (window as unknown as PageGlobals).recipeListed;
  for (const element of listed) ((element as Partial<HTMLInputElement>).labels?.[0] ?? element).dataset.marked = '';
  return listed;
}
