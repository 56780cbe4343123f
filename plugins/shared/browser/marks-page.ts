// The part of marks.ts that runs in the page, so each function may use nothing outside its own body.

export type Box = Readonly<Pick<DOMRect, 'x' | 'y' | 'width' | 'height'>>;

/** In CSS pixels, from the top left corner of the screen. */
export interface Layout {
  readonly screen: { readonly width: number; readonly height: number };
  /** What a reader knows each element by: its `<label>`, its own box if that is small, or else its first line of text or icon. */
  readonly labels: readonly Box[];
  /** The lines of text that are in sight. */
  readonly texts: readonly Box[];
}

export interface Badge extends Box {
  readonly text: string;
}

export function measure(elements: readonly Element[]): Layout {
  /** An element that is no larger is read as one thing, as a button is. A larger one is a row or a card. */
  const CONTROL_HEIGHT = 30;
  const plain = ({ x, y, width, height }: DOMRect): Box => ({ x, y, width, height });

  /** Whatever takes no taps is drawn where its nearest ancestor that does is hit. */
  function isInSight(owner: Element, { x, y, width, height }: DOMRect): boolean {
    const top = width > 0 && height > 0 ? document.elementFromPoint(x + width / 2, y + height / 2) : null;
    if (top === null || !owner.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return false;
    return owner.contains(top) || top.contains(owner);
  }

  const lines: { readonly owner: Element; readonly box: Box }[] = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (walker.nextNode()) {
    const { parentElement: owner, textContent } = walker.currentNode;
    const [first, last] = [textContent!.search(/\S/), textContent!.trimEnd().length];
    // A letter alone is an avatar or a counter.
    if (!owner || textContent!.trim().length < 2) continue;
    range.setStart(walker.currentNode, first);
    range.setEnd(walker.currentNode, last);
    for (const box of range.getClientRects()) if (isInSight(owner, box)) lines.push({ owner, box: plain(box) });
  }
  const pictures = [...document.querySelectorAll('svg, img')]
    .filter((owner) => isInSight(owner, owner.getBoundingClientRect()))
    .map((owner) => ({ owner, box: plain(owner.getBoundingClientRect()) }));

  function labelOf(element: Element): Box {
    const caption = (element as Partial<HTMLInputElement>).labels?.[0];
    const box = plain((caption ?? element).getClientRects()[0] ?? element.getBoundingClientRect());
    const inner = elements.filter((other) => other !== element && element.contains(other));
    const isOwn = ({ owner }: { owner: Element }): boolean => element.contains(owner) && !inner.some((other) => other.contains(owner));
    return box.height <= CONTROL_HEIGHT ? box : ((lines.find(isOwn) ?? pictures.find(isOwn))?.box ?? box);
  }

  return { screen: { width: innerWidth, height: innerHeight }, labels: elements.map(labelOf), texts: lines.map(({ box }) => box) };
}

/** Replaces the marks that were drawn before. They lie over the page, outside its body, and take no taps. */
export function draw(badges: readonly Badge[]): void {
  const ID = 'recipe-marks';
  /** The room for a digit, as a share of the font's size. */
  const DIGIT = 0.75;
  document.getElementById(ID)?.remove();
  if (badges.length === 0) return;
  const layer = Object.assign(document.createElement('div'), { id: ID });
  layer.style.cssText = 'position: fixed; left: 0; top: 0; z-index: 2147483647; pointer-events: none';
  for (const { x, y, width, height, text } of badges) {
    const badge = layer.appendChild(Object.assign(document.createElement('div'), { textContent: text }));
    const natural = text.length * height * DIGIT;
    badge.style.cssText =
      `position: absolute; left: ${x}px; top: ${y}px; width: ${natural}px; transform: scaleX(${width / natural}); transform-origin: 0 0; ` +
      `font: bold ${height}px/1 "DejaVu Sans", Arial, sans-serif; text-align: center; color: #d00; background: #fff`;
  }
  document.documentElement.append(layer);
  // A modal dialog lies in the top layer, above any z-index. Only what enters that layer later lies over it.
  layer.style.cssText += '; margin: 0; padding: 0; border: 0; overflow: visible';
  layer.popover = 'manual';
  layer.showPopover();
}
