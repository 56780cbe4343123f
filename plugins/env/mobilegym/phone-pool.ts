import { RecipeError } from 'recipe-rl';
import { BrowserPool, withDeadline } from 'recipe-rl/env';
import { Phone } from './phone.js';
import { confinedTo, type Site } from './site.js';

/** A browser encodes all its screenshots on one thread. */
const PHONES_PER_BROWSER = 8;
const VIEWPORT = { width: 360, height: 800, isMobile: true, hasTouch: true };

interface Settings {
  readonly userAgent: string;
  readonly clock: number | null;
  readonly loadMs: number;
  /** Device pixels to a CSS pixel. */
  readonly scale: number;
}

export interface Lease {
  readonly phone: Phone;
  /** A phone that is not `sound` is closed, and its place gets a new one. */
  release(sound: boolean): void;
}

interface Place {
  readonly number: number;
  /** Undefined when loading failed. */
  readonly loaded?: Promise<Phone | undefined>;
}

/** Lends freshly loaded phones. One that comes back is loaded again at once, while the model samples or learns. */
export class PhonePool {
  private readonly browsers: BrowserPool[] = [];
  private readonly free: Place[] = [];
  private places = 0;
  private windows = 0;
  private disposed = false;

  constructor(
    private readonly site: Site,
    private readonly settings: Settings,
  ) {}

  async acquire(): Promise<Lease> {
    const { number, loaded } = this.free.shift() ?? { number: this.places++ };
    try {
      const phone = await loaded;
      return this.lease(number, phone && !phone.page.isClosed() && phone.page.browser().connected ? phone : await this.open(number));
    } catch (error) {
      this.free.push({ number });
      throw error;
    }
  }

  /** Opens a phone for `work`, which must leave it as it is, and keeps it for the first lease. */
  async inspect(work: (phone: Phone) => Promise<void>): Promise<void> {
    const number = this.places++;
    const phone = await this.open(number);
    await work(phone);
    this.free.push({ number, loaded: Promise.resolve(phone) });
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    await Promise.all(this.browsers.map((browser) => browser.dispose()));
  }

  private lease(number: number, phone: Phone): Lease {
    const discard = (): undefined => void phone.page.close().catch(() => undefined);
    const reload = (): Promise<Phone | undefined> =>
      withDeadline(phone.reload(), this.settings.loadMs, 'the page').then(() => phone, discard);
    return { phone, release: (sound) => void this.free.push({ number, loaded: sound ? reload() : discard() }) };
  }

  private async open(number: number): Promise<Phone> {
    if (this.disposed) throw new RecipeError('the browser has been closed');
    const { port, path } = this.site;
    const { userAgent, clock, loadMs, scale } = this.settings;
    const flags = [
      ...confinedTo(this.site),
      // Loading a page again and again is then cheaper, and there are three processes fewer.
      '--no-startup-window',
      '--disable-features=RenderDocument,PaintHolding,SpareRendererForSitePerProcess',
      '--enable-features=NetworkServiceInProcess2',
      // A window's own frame is drawn too, at this size.
      `--window-size=${VIEWPORT.width},${VIEWPORT.height}`,
      // The map draws with WebGL.
      '--enable-unsafe-swiftshader',
    ];
    const viewport = { ...VIEWPORT, deviceScaleFactor: scale };
    const browser = (this.browsers[Math.floor(number / PHONES_PER_BROWSER)] ??= new BrowserPool({ pages: 0, viewport, flags }));
    const page = await browser.open();
    try {
      // An origin for each window, so that it shares storage neither with other phones nor with one that it replaces.
      const url = `http://phone${this.windows++}.localhost:${port}${path}`;
      return await withDeadline(Phone.open(page, url, userAgent, clock), loadMs, "MobileGym's page");
    } catch (error) {
      page.close().catch(() => undefined);
      throw error;
    }
  }
}
