// Makes each load of MobileGym's page start alike: empty storage, seeded randomness and no blinking caret.

export interface PageBoot {
  /** Restarts `Math.random`. */
  seed(value: number): void;
  /** Shows the page, which until then is laid out but not drawn. */
  reveal(): void;
  /** The phone's files are still those that it was given. They live in IndexedDB, and putting them there is much of a boot. */
  hasFirstFiles(): boolean;
  /** Has the next document start with empty storage, whatever this one saves as it goes. */
  forgetAtNextLoad(): void;
}

/**
 * Runs in each document before its own scripts, so it may use nothing outside its body. It leaves a `PageBoot` in `window.pageBoot`.
 * `clock` is the phone's time, null for the real one.
 */
export function installPageBoot(clock: number | null): void {
  if (window !== top) return;
  const FORGET = 'recipe-forget';
  // The name of the page's database is kept in `window.name` too, so it survives this.
  if (sessionStorage.getItem(FORGET)) for (const storage of [localStorage, sessionStorage]) storage.clear();

  // The caret blinks, and Playwright hides it from MobileGym's screenshots too.
  const NO_CARET = '* { caret-color: transparent !important }';
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`:root { opacity: 0 } ${NO_CARET}`);
  document.adoptedStyleSheets.push(sheet);

  let state = 0;
  Math.random = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  // A window's first document has by then drawn a name for its storage, which later ones keep.
  addEventListener('DOMContentLoaded', () => (state = 1));

  // The files are dated by when the checkout was made. After the phone's time, they would pass for newer than those that a task adds.
  const DAY_MS = 86_400_000;
  const { json } = Response.prototype;
  Response.prototype.json = async function () {
    const body = await json.call(this);
    if (clock === null || !/\/(api\/sdcard|sdcard\/manifest\.json)$/.test(this.url)) return body;
    for (const file of body.files) file.modifiedAt &&= Math.min(file.modifiedAt, clock - DAY_MS);
    return body;
  };

  let hasWritten = false;
  const { transaction } = IDBDatabase.prototype;
  IDBDatabase.prototype.transaction = function (...args) {
    if (args[1] === 'readwrite' && '__SIM_FS__' in window) hasWritten = true;
    return transaction.apply(this, args);
  };

  const pageBoot: PageBoot = {
    seed: (value) => void (state = value),
    reveal: () => sheet.deleteRule(0),
    hasFirstFiles: () => !hasWritten,
    forgetAtNextLoad: () => sessionStorage.setItem(FORGET, '1'),
  };
  Object.assign(window, { pageBoot });
}
