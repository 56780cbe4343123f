import { LIMITS } from './limits.js';
import type { Key, Node, Origin, Scalar } from './node.js';
import { Scanner } from './scanner.js';
import { plainScalar } from './yaml-scalar.js';

const KEY = /(?:\.\.\/)*[\w/+$](?:[\w./@$+ -]{0,200}[\w./@$+-])?:(?: +|$)/y;
const DASH = /- +/y;
const END = /(?:(?<= )#.*| +#.*| *)$/sy;
const QUOTED = /'[^']*'|"[^"\\]*"/y;
const PLAIN = /(?:[\w./+$~(]|[-?](?=[!-~]))[ -~]{0,1000}?(?= +#| *$)/y;
const FLOW_PLAIN = /-?[\w./+][\w./+-]{0,1000}/y;

/** Thrown on meeting anything else. */
class NotSimple extends Error {}

function giveUp(): never {
  throw new NotSimple();
}

class Line extends Scanner {
  constructor(
    text: string,
    readonly number: number,
  ) {
    super(text);
    this.take(/ */y);
  }
}

class SimpleReader {
  private readonly lines: Line[];
  private index = 0;

  constructor(
    text: string,
    private readonly file: string,
  ) {
    this.lines = text.split('\n').flatMap((line, i) => (/^ *(?:#|$)/.test(line) ? [] : new Line(line, i + 1)));
  }

  document(): Node {
    const value = this.block(0);
    return this.line ? giveUp() : { value, origin: { kind: 'file', file: this.file, line: 1, column: 1 } };
  }

  private get line(): Line | undefined {
    return this.lines[this.index];
  }

  private here(line: Line): Origin {
    return { kind: 'file', file: this.file, line: line.number, column: line.position + 1 };
  }

  /** The map or list whose entries start in the column of the cursor. */
  private block(depth: number): Node['value'] {
    const first = this.line;
    if (!first || depth >= LIMITS.depth / 2) giveUp();
    const column = first.position;
    if (first.sees(DASH)) {
      const items: Node[] = [];
      for (let line = this.line; line?.position === column && line.take(DASH); line = this.line) {
        const origin = this.here(line);
        items.push({ value: line.sees(KEY) ? this.block(depth + 1) : this.restOfLine(line), origin });
      }
      return items;
    }
    const entries = new Map<Key, Node>();
    for (let line = this.line; line?.position === column; line = this.line) {
      const origin = this.here(line);
      const key = this.key(line, entries);
      entries.set(key, { value: line.sees(END) ? this.below(column, depth) : this.restOfLine(line), origin });
    }
    return entries;
  }

  private key(line: Line, siblings: ReadonlyMap<Key, Node>): Key {
    const key = plainScalar((line.take(KEY) ?? giveUp()).trimEnd().slice(0, -1));
    return key === null || siblings.has(key) ? giveUp() : key;
  }

  /** The value of a key that ends its line. A list may stand in the key's own column. */
  private below(column: number, depth: number): Node['value'] {
    this.index++;
    const next = this.line;
    return next && (next.position > column || (next.position === column && next.sees(DASH))) ? this.block(depth + 1) : null;
  }

  private restOfLine(line: Line): Node['value'] {
    const plain = line.take(PLAIN);
    if (plain !== undefined && /:(?: |$)/.test(plain)) giveUp();
    const value = plain === undefined ? this.flow(line, 0) : plainScalar(plain);
    if (!line.sees(END)) giveUp();
    this.index++;
    return value;
  }

  private flow(line: Line, depth: number): Node['value'] {
    const opening = line.take(/[[{] */y);
    if (opening === undefined) return this.flowScalar(line);
    if (depth >= LIMITS.depth / 4) giveUp();
    const isList = opening.startsWith('[');
    const close = isList ? / *\]/y : / *\}/y;
    const entries = new Map<Key, Node>();
    while (!line.take(close)) {
      if (entries.size > 0 && !line.take(/, */y)) giveUp();
      const origin = this.here(line);
      const key = isList ? entries.size : this.key(line, entries);
      entries.set(key, { value: this.flow(line, depth + 1), origin });
    }
    return isList ? [...entries.values()] : entries;
  }

  private flowScalar(line: Line): Scalar {
    return line.take(QUOTED)?.slice(1, -1) ?? plainScalar(line.take(FLOW_PLAIN) ?? giveUp());
  }
}

/**
 * Reads the YAML that most config files keep to: block maps and lists, with each scalar or flow collection on one line.
 * Undefined for all else, errors included. Loading and warming up the `yaml` library takes longer than the rest of composing.
 */
export function parseSimpleYaml(text: string, file: string): Node | undefined {
  try {
    return new SimpleReader(text, file).document();
  } catch (error) {
    if (error instanceof NotSimple) return undefined;
    throw error;
  }
}
