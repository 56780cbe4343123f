// Lists what a person would see in one document: its controls, and the text between them, through open shadow roots. What is scrolled out
// of sight, or covered by a dialog, is left out. It runs in the page, so it may use nothing outside its own body.
import type { Describe, Description } from 'recipe-rl/plugins/shared/browser/controls.js';
import type { Box } from 'recipe-rl/plugins/shared/browser/marks-page.js';

export interface ReadingOptions {
  readonly origins: readonly string[];
  readonly ignore: string | null;
  /** The part of this document's viewport that is on the screen. */
  readonly clip: Box;
  /** Reading stops after this many. */
  readonly most: number;
}

/** Boxes are in the document's own viewport. */
export interface Sighting {
  /** Absent for a frame, whose `label` is then its content's box. */
  readonly description?: Description;
  /** Where a click reaches it. */
  readonly point: { readonly x: number; readonly y: number };
  /** What a reader knows it by, and so where its mark goes. */
  readonly label: Box;
}

export interface Reading {
  readonly sightings: readonly Sighting[];
  /** For each sighting, its element; and where a click reaches it now, unless it is gone or covered. */
  readonly elements: readonly Element[];
  readonly locators: readonly (() => Sighting['point'] | undefined)[];
  /** The largest element in sight that can be scrolled each way, and its area. */
  readonly scrollers: Partial<Record<'up' | 'down' | 'left' | 'right', { readonly element: Element; readonly area: number }>>;
}

export function readDocument({ origins, ignore, clip, most }: ReadingOptions, describe: Describe): Reading {
  const [LONGEST_TEXT, LONGEST_CONTEXT, MOST_OPTIONS, CONTROL_HEIGHT] = [200, 60, 50, 30];
  const ROLES = /^(button|link|checkbox|radio|switch|tab|menuitem\w*|option|treeitem|combobox|textbox|searchbox|slider|spinbutton)$/;
  const [sightings, elements, locators] = [[] as Sighting[], [] as Element[], [] as Reading['locators'][number][]];
  const scrollers: Reading['scrollers'] = {};

  const plain = (text: string | null | undefined): string => (text ?? '').replace(/[\s\p{Co}]+/gu, ' ').trim();
  const cut = (text: string): string => (text.length > LONGEST_TEXT ? `${[...text].slice(0, LONGEST_TEXT).join('')}…` : text);
  const boxOf = ({ x, y, width, height }: Box): Box => ({ x, y, width, height });
  const parentOf = (node: Element | Text): Element | null =>
    node.assignedSlot ?? node.parentElement ?? (node.parentNode as ShadowRoot).host;

  function childrenOf(element: Element): Node[] {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return assigned.length > 0 ? assigned : [...(element.shadowRoot ?? element).childNodes];
  }

  /** What is drawn as text within `node`, but for a field's content. */
  function textIn(node: Node): string {
    if (node instanceof Text) return node.data;
    if (!(node instanceof Element) || node.matches('select, textarea, script, style')) return '';
    const { display } = getComputedStyle(node);
    const text = display === 'none' ? '' : childrenOf(node).map(textIn).join('');
    return /^(inline|contents)$/.test(display) && node.localName !== 'br' ? text : ` ${text} `;
  }

  function onScreen({ x, y, width, height }: Box): Box | undefined {
    const [left, top] = [Math.max(x, clip.x), Math.max(y, clip.y)];
    const [right, bottom] = [Math.min(x + width, clip.x + clip.width), Math.min(y + height, clip.y + clip.height)];
    // What has one pixel is there for screen readers.
    return right - left > 1 && bottom - top > 1 ? { x: left, y: top, width: right - left, height: bottom - top } : undefined;
  }

  /** A point in one of `boxes` at which a click lands on `owner` or within it. */
  function pointIn(owner: Element, boxes: Iterable<Box>): Sighting['point'] | undefined {
    for (const box of [...boxes].flatMap((each) => onScreen(each) ?? [])) {
      for (const [across, down] of [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.1], [0.5, 0.9]] as const) {
        const point = { x: box.x + across * box.width, y: box.y + down * box.height };
        let hit = document.elementFromPoint(point.x, point.y);
        for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(point.x, point.y)) && inner !== hit; ) hit = inner;
        // Text that is a host's own child is hit as that host.
        if (hit?.shadowRoot?.contains(owner) && owner.querySelector('slot')) return point;
        for (; hit; hit = parentOf(hit)) if (hit === owner) return point;
      }
    }
    return undefined;
  }

  /** Text can also be read through whatever lies over it and paints nothing. */
  function pointUnderGlass(owner: Element, { x, y, width, height }: Box): Sighting['point'] | undefined {
    const point = { x: x + width / 2, y: y + height / 2 };
    const stack = (owner.getRootNode() as Document).elementsFromPoint(point.x, point.y);
    const isClear = (element: Element): boolean => {
      const { backgroundColor, backgroundImage } = getComputedStyle(element);
      return backgroundColor === 'rgba(0, 0, 0, 0)' && backgroundImage === 'none' && !element.matches('img, iframe, canvas, video');
    };
    return stack.includes(owner) && stack.slice(0, stack.indexOf(owner)).every(isClear) ? point : undefined;
  }

  function linesOf(node: Text): Box[] {
    const range = document.createRange();
    range.selectNodeContents(node);
    return [...range.getClientRects()];
  }

  function add(element: Element, description: Description | undefined, label: Box, locate: Reading['locators'][number]): boolean {
    const point = locate();
    if (!point) return false;
    sightings.push({ description, point, label: boxOf(label) });
    elements.push(element);
    locators.push(locate);
    return true;
  }

  /** Undefined for what is no control. A link that leaves the app is none, since nothing would come of a click. */
  function kindOf(element: Element, style: CSSStyleDeclaration, isWithinControl: boolean): string | undefined {
    if (element.matches(':disabled, [aria-disabled=true], input[type=file]')) return undefined;
    const role = element.getAttribute('role') ?? '';
    if (element instanceof HTMLInputElement) {
      if (/^(submit|reset|button|image)$/.test(element.type)) return 'button';
      return element.type === 'text' ? 'textbox' : element.type;
    }
    if (element.matches('select, textarea')) return element.localName;
    if (ROLES.test(role)) return role;
    if (element.matches('button, summary')) return 'button';
    if (element instanceof HTMLAnchorElement && element.href) {
      return element.protocol === 'javascript:' || origins.includes(element.origin) ? 'link' : undefined;
    }
    if (element.matches('[contenteditable]:read-write')) return 'textbox';
    if (isWithinControl || element.matches('html, body') || (element as HTMLLabelElement).control) return undefined;
    const parent = parentOf(element);
    const hasOwnPointer = style.cursor === 'pointer' && (!parent || getComputedStyle(parent).cursor !== 'pointer');
    // One that holds other controls only hears their clicks, as the root of a React app does.
    const hasHandler = (each: Element): boolean => Boolean((each as HTMLElement).onclick);
    const isLeaf = (): boolean => !element.querySelector('a, button, input') && ![...element.querySelectorAll('*')].some(hasHandler);
    return hasOwnPointer || (hasHandler(element) && isLeaf()) ? 'button' : undefined;
  }

  /** For a control without a name, such as a row's checkbox: the short text around it. */
  function contextOf(element: Element): string {
    for (let [around, depth] = [parentOf(element), 0]; around && depth < 3; around = parentOf(around), depth++) {
      // With others of its type, it is not a row's but a whole list's.
      if (element.matches('input') && around.querySelectorAll(`[type=${(element as HTMLInputElement).type}]`).length > 1) break;
      const text = plain(textIn(around));
      if (text) return text.length <= LONGEST_CONTEXT ? text : '';
    }
    return '';
  }

  function nameOf(element: Element, kind: string): string {
    const attribute = (name: string): string | null => element.getAttribute(name);
    const root = element.getRootNode() as Document;
    const isField = element.matches('input, textarea, select, :read-write');
    const drawn = (part: string): string => /^"(.*)"$/.exec(getComputedStyle(element, part).content)?.[1] ?? '';
    const sources = [
      () => attribute('aria-labelledby')?.split(/\s+/).map((id) => root.getElementById(id)?.textContent).join(' '),
      () => attribute('aria-label'),
      () => [...((element as HTMLInputElement).labels ?? [])].map((label) => childrenOf(label).map(textIn).join('')).join(' '),
      () => (isField ? kind === 'button' && (attribute('value') ?? attribute('alt') ?? attribute('type')) : textIn(element)),
      () => attribute('placeholder'),
      () => attribute('title'),
      () => element.querySelector('img[alt]')?.getAttribute('alt') ?? element.querySelector('svg title')?.textContent ?? attribute('alt'),
      () => `${kind === 'button' ? drawn('::before') + drawn('::after') : ''} ${contextOf(element)}`,
      () => attribute('name') ?? attribute('id'),
    ];
    for (const source of sources) {
      const name = plain(source() || '');
      if (name) return cut(name);
    }
    return '';
  }

  function stateOf(element: Element, kind: string): Omit<Description, 'kind' | 'text'> {
    if (element instanceof HTMLSelectElement) {
      const labels = (options: Iterable<HTMLOptionElement>): string[] => [...options].map(({ label }) => cut(plain(label)));
      const options = labels([...element.options].filter((option) => !option.matches(':disabled')).slice(0, MOST_OPTIONS));
      return { value: labels(element.selectedOptions).join(', '), options };
    }
    if (element.matches('input, textarea') && kind !== 'button') {
      const { checked, value } = describe(element as HTMLElement);
      return value === undefined ? { checked } : { value: kind === 'password' && value ? '***' : cut(value) };
    }
    if (element.matches(':read-write')) return { value: cut(plain(textIn(element))) };
    const flag = ['aria-checked', 'aria-selected', 'aria-pressed'].map((name) => element.getAttribute(name)).find(Boolean);
    return flag ? { checked: flag === 'true' } : {};
  }

  function addControl(element: Element, kind: string): boolean {
    // A styled checkbox is often hidden, and its label takes the click.
    const targets = [element, ...((element as HTMLInputElement).labels ?? [])];
    const locate = (): Sighting['point'] | undefined => targets.map((each) => pointIn(each, each.getClientRects())).find(Boolean);
    const seen = targets.find((each) => pointIn(each, each.getClientRects()));
    if (!seen) return false;
    const caption = element.matches('[type=checkbox], [type=radio]') ? targets.findLast((each) => each.checkVisibility()) : undefined;
    const box = (caption ?? seen).getClientRects()[0]!;
    const line = document.createTreeWalker(caption ?? seen, NodeFilter.SHOW_TEXT, (node) => (plain(node.textContent) ? 1 : 3)).nextNode();
    const label = (line && (caption || box.height > 2 * CONTROL_HEIGHT) && linesOf(line as Text)[0]) || box;
    return add(element, { kind, text: nameOf(element, kind), ...stateOf(element, kind) }, onScreen(label) ?? box, locate);
  }

  /** The text nodes since the last control, or the last edge of a block. */
  let run: Text[] = [];
  function endText(): void {
    const nodes = run;
    run = [];
    const text = plain(nodes.map(({ data }) => data).join(''));
    for (const node of text ? nodes.filter(({ data }) => plain(data)) : []) {
      let owner = parentOf(node)!;
      const isDrawn = (): boolean => owner.getClientRects().length > 0 && getComputedStyle(owner).pointerEvents !== 'none';
      while (!isDrawn() && parentOf(owner)) owner = parentOf(owner)!;
      const label = linesOf(node).map(onScreen).find(Boolean);
      const isShown = label && owner.checkVisibility({ opacityProperty: true, visibilityProperty: true });
      if (!isShown) continue;
      const locate = (): Sighting['point'] | undefined => pointIn(owner, linesOf(node)) ?? pointUnderGlass(owner, label);
      const isBeside = ({ y, height }: Box): boolean => Math.abs(y + height / 2 - label.y - label.height / 2) < label.height / 2;
      const end = Math.max(...nodes.flatMap(linesOf).filter(isBeside).map(({ x, width }) => x + width), label.x + label.width);
      if (add(owner, { kind: 'text', text: cut(text) }, { ...label, width: end - label.x }, locate)) return;
    }
  }

  function noteScroller(element: Element, style: CSSStyleDeclaration): void {
    const isRoot = element === document.scrollingElement;
    const scrolls = (overflow: string): boolean => (isRoot ? !/hidden|clip/.test(overflow) : /auto|scroll/.test(overflow));
    const [alongX, alongY] = [scrolls(style.overflowX), scrolls(style.overflowY)];
    if (!alongX && !alongY) return;
    const { scrollTop, scrollLeft, scrollHeight, scrollWidth, clientHeight, clientWidth } = element;
    const room = {
      ...(alongY && { up: scrollTop, down: scrollHeight - clientHeight - scrollTop }),
      ...(alongX && { left: scrollLeft, right: scrollWidth - clientWidth - scrollLeft }),
    };
    const box = isRoot ? clip : onScreen(element.getBoundingClientRect());
    if (!box || (isRoot ? document.querySelector('dialog:modal') : !pointIn(element, [box]))) return;
    // The page itself comes last: a list in it is scrolled to its end first, as under a mouse wheel.
    const area = isRoot ? 0 : box.width * box.height;
    for (const [way, pixels] of Object.entries(room) as [keyof typeof room, number][]) {
      if (pixels > 1 && area > (scrollers[way]?.area ?? -1)) scrollers[way] = { element, area };
    }
  }

  /** `isNamed`: its text is part of a control's name already. */
  function visit(node: Node, isNamed: boolean): void {
    if (node instanceof Text && !isNamed) run.push(node);
    if (!(node instanceof Element) || sightings.length >= most || (ignore !== null && node.matches(ignore))) return;
    const style = getComputedStyle(node);
    if (style.display === 'none' && !(node as HTMLInputElement).labels?.length) return;
    const kind = kindOf(node, style, isNamed);
    const isBlock = kind !== undefined || !/^(inline|contents)$/.test(style.display) || node.matches('br, iframe');
    if (isBlock) endText();
    if (node instanceof HTMLIFrameElement) {
      const { x, y } = node.getBoundingClientRect();
      const [left, top] = [x + node.clientLeft + parseFloat(style.paddingLeft), y + node.clientTop + parseFloat(style.paddingTop)];
      const box = { x: left, y: top, width: node.clientWidth, height: node.clientHeight };
      return void add(node, undefined, box, () => pointIn(node, [box]));
    }
    noteScroller(node, style);
    const isListed = kind !== undefined && addControl(node, kind);
    if (node.matches('select, textarea, svg')) return;
    const isCaption = node instanceof HTMLLabelElement && node.control?.matches(':enabled') === true;
    const isClosed = node.matches('details:not([open])');
    for (const child of childrenOf(node)) if (!isClosed || child.nodeName === 'SUMMARY') visit(child, isNamed || isListed || isCaption);
    if (isBlock) endText();
  }

  if (document.documentElement) visit(document.documentElement, false);
  return { sightings, elements, locators, scrollers };
}
