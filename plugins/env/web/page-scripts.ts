// What runs in the app's pages besides the reading of elements. Each function may use nothing outside its own body.

interface Tracked {
  /** The short timers that have been set since the last action and have not fired, and how often each callback was waited for. */
  recipeTimers?: { readonly pending: Set<number>; readonly counts: Map<string, number> };
}

/** Runs before each document's own scripts. */
export function prepareDocument(): void {
  /** A debounce or a transition is shorter. What is longer, such as the life of a toast, is not waited for. */
  const SHORT_MS = 1000;
  /** A callback that is set again more often is a clock or a poll. */
  const REPEATS = 3;
  const timers = { pending: new Set<number>(), counts: new Map<string, number>() };
  Object.defineProperty(window, 'recipeTimers', { value: timers });
  const page: Window = window;
  const [set, clear] = [page.setTimeout.bind(page), page.clearTimeout.bind(page)];
  page.setTimeout = (handler, ms = 0, ...args) => {
    if (typeof handler !== 'function' || ms > SHORT_MS) return set(handler, ms, ...args);
    const key = `${Math.round(ms)} ${handler}`;
    const id = set(() => {
      if (timers.pending.delete(id)) timers.counts.set(key, (timers.counts.get(key) ?? 0) + 1);
      handler.apply(window, args);
    }, ms);
    if ((timers.counts.get(key) ?? 0) < REPEATS) timers.pending.add(id);
    return id;
  };
  page.clearTimeout = (id) => (timers.pending.delete(id!), clear(id));

  // A `mailto:` address would start a program on this machine.
  (window as { navigation?: EventTarget }).navigation?.addEventListener('navigate', (event) => {
    if (!/^(https?|about|blob|data):/.test((event as Event & { destination: { url: string } }).destination.url)) event.preventDefault();
  });
}

/** Whether the document has loaded and has no short timer left. If so, its animations are moved to their ends. */
export async function isAtRest(isFirstLook: boolean): Promise<boolean> {
  const timers = (window as Tracked).recipeTimers;
  if (isFirstLook) timers?.counts.clear();
  // Frameworks draw in the next frame. A hidden document has none.
  await new Promise<void>((resolve) => {
    const fallback = setInterval(() => (clearInterval(fallback), resolve()), 100);
    requestAnimationFrame(() => (clearInterval(fallback), resolve()));
  });
  if (document.readyState !== 'complete' || (timers?.pending.size ?? 0) > 0) return false;
  const isFinite = (each: Animation): boolean => each.playbackRate !== 0 && Number.isFinite(each.effect?.getComputedTiming().endTime);
  const moving = document.getAnimations().filter((each) => each.playState === 'running' && isFinite(each));
  for (const animation of moving) animation.finish();
  return true;
}

/** A caret blinks, so equal states would give different screenshots. */
export function hideCaret(): void {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync('* { caret-color: transparent !important }');
  document.adoptedStyleSheets.push(sheet);
}

/** Chooses an option, or sets a field that takes no keys, such as a date. False if `control` has no such value. */
export function setValue(control: Element, text: string): boolean {
  if (control instanceof HTMLSelectElement) {
    const plain = (label: string): string => label.replace(/\s+/g, ' ').trim();
    const open = [...control.options].filter((option) => !option.matches(':disabled'));
    const isLike = ({ label }: HTMLOptionElement): boolean => plain(label).toLowerCase() === plain(text).toLowerCase();
    const option = open.find(({ label }) => plain(label) === text) ?? open.find(isLike);
    if (!option) return false;
    option.selected = !(control.multiple && option.selected);
  } else {
    // React watches the element's own `value`, and would take the event for no change.
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value')!.set!.call(control, text);
  }
  (control as HTMLElement).focus();
  for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true, composed: type === 'input' }));
  return true;
}

/** Selects what the focused field holds, so that typing replaces it. False if no field has the focus. */
export function selectFocused(): boolean {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
  if (!focused?.matches(':read-write')) return false;
  if (focused instanceof HTMLInputElement || focused instanceof HTMLTextAreaElement) focused.select();
  else getSelection()!.selectAllChildren(focused);
  return true;
}
