// What can be tapped on the phone's screen, found from the page alone and in the same way for every app.
// These functions run in MobileGym's page, so each may use nothing outside its own body.
import type { Point } from 'recipe-rl';

export interface Control {
  readonly kind: string;
  readonly text: string;
  /** The id that MobileGym's source gives to the element's action, or ''. */
  readonly name: string;
  /** Where a tap reaches it, and no control inside it. */
  readonly point: Point;
}

/** In the order of the document. Many are plain `div`s, which only the handlers in their React props give away. */
export function findControls(): Element[] {
  const NATIVE = 'button, a[href], input, textarea, select, [role=button], [role=switch], [data-trigger], [data-action]';
  const HANDLERS = ['onClick', 'onPointerUp', 'onTouchEnd'];
  /** Anything larger is a backdrop or a pane that scrolls. */
  const MAX_SHARE = 0.4;
  /** In CSS pixels. */
  const [MIN_SIDE, BAR_HEIGHT] = [12, 80];

  function takesTaps(element: Element): boolean {
    if (element.matches(NATIVE)) return !element.matches(':disabled');
    const props = Object.entries(element).find(([key]) => key.startsWith('__reactProps$'))?.[1] as Record<string, unknown> | undefined;
    return HANDLERS.some((handler) => typeof props?.[handler] === 'function');
  }

  const candidates = new Set(
    [...document.body.querySelectorAll('*')].filter(takesTaps).filter((element) => {
      const { top, bottom, width, height } = element.getBoundingClientRect();
      // The status bar and the gesture bar, which are for swipes.
      const isBar = width >= innerWidth && (top <= 0 || bottom >= innerHeight) && height <= BAR_HEIGHT;
      return !isBar && Math.min(width, height) >= MIN_SIDE && width * height <= MAX_SHARE * innerWidth * innerHeight;
    }),
  );
  return [...candidates].filter((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    let hit = document.elementFromPoint(x + width / 2, y + height / 2);
    while (hit && !candidates.has(hit)) hit = hit.parentElement;
    return hit === element && element.checkVisibility({ opacityProperty: true });
  });
}

export function describeControls(elements: readonly Element[]): Control[] {
  return elements.map((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const text = element instanceof HTMLElement ? element.innerText : '';
    return {
      kind: element.getAttribute('role') ?? element.localName,
      text: (text || (element.getAttribute('aria-label') ?? '')).replace(/\s+/g, ' ').trim(),
      name: element.getAttribute('data-action') ?? element.getAttribute('data-trigger') ?? '',
      point: [(x + width / 2) / innerWidth, (y + height / 2) / innerHeight],
    };
  });
}
