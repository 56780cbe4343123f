// What a command shows while it works: notes that stay, and one status line.
import { withoutSecrets } from './secrets.js';

export interface Output {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

/** In bytes, for one file. A resumed download starts above zero; the last report has `received` equal to `total`. */
export interface DownloadProgress {
  readonly file: string;
  readonly received: number;
  readonly total: number | undefined;
}

/** Milliseconds between status lines. */
const REDRAW_INTERVAL = 100;
const LOG_INTERVAL = 10_000;
const BAR_WIDTH = 20;

/** Text from models and pages may hold escape sequences, which a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Progress for a person: on a terminal one line that is redrawn, elsewhere a plain line now and then. Silent without an output. */
export class Display {
  private lastStatus = -Infinity;
  private drawn = false;
  private aside = '';
  private latest: Parameters<Display['status']> | undefined;

  constructor(private readonly output?: Output) {}

  /** A line that stays. */
  note(text: string): void {
    this.clear();
    this.output?.write(`${printable(withoutSecrets(text))}\n`);
  }

  /** How far the work has got. The last status of a piece of work is never dropped. */
  status(label: string, finished: number, total: number, own = ''): void {
    const complete = finished >= total;
    const details = [this.aside, own].filter(Boolean).join('  ');
    this.latest = complete ? undefined : [label, finished, total, own];
    if (!complete && performance.now() - this.lastStatus < (this.output?.isTTY ? REDRAW_INTERVAL : LOG_INTERVAL)) return;
    this.lastStatus = performance.now();
    if (complete || !this.output?.isTTY) return this.note(`${label}  ${details}`.trimEnd());

    const filled = Math.floor((BAR_WIDTH * finished) / total);
    const bar = `[${'#'.repeat(filled).padEnd(BAR_WIDTH, '.')}]`;
    const line = printable(withoutSecrets(`${bar} ${label}  ${details}`)).replaceAll('\n', ' ');
    // A line that wraps cannot be erased.
    this.output.write(`\r${line.slice(0, (this.output.columns || 80) - 1)}\x1b[K`);
    this.drawn = true;
  }

  /** The status of work that is counted, until it is complete. */
  count(label: string, finished: number, total: number): void {
    if (finished < total) this.status(label, finished, total, `${finished}/${total}`);
  }

  /** Ends a piece of work that gave no last status. */
  finish(text: string): void {
    this.latest = undefined;
    this.note(text);
  }

  /** What every status says from now on, besides its own details. */
  setAside(text: string): void {
    this.aside = text;
    if (text) this.status(...(this.latest ?? ['working', 0, 1]));
  }

  readonly download = ({ file, received, total }: DownloadProgress): void => {
    const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(1);
    const size = `${megabytes(received)}${total === undefined ? '' : ` of ${megabytes(total)}`} MB`;
    this.status(`downloading ${file}`, received, total ?? Infinity, size);
  };

  clear(): void {
    if (this.drawn) this.output?.write('\r\x1b[K');
    this.drawn = false;
  }
}
