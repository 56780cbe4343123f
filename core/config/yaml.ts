// Reads YAML into nodes as OmegaConf would. The `yaml` library parses the syntax; here scalars get their YAML 1.1 types, aliases and `<<`
// are expanded within the limits, and an error gets a hint at its usual cause.
import {
  Composer, isAlias, isScalar, isSeq, Lexer, LineCounter, Parser, type CST, type ParsedNode, type YAMLError, type YAMLMap,
  type Scalar as YamlScalar,
} from 'yaml';
import { excessOf, extentOf, LIMITS } from './limits.js';
import { emptyMap, isContainer, isList, isMap, type Entries, type Key, type Node, type Origin, type Scalar } from './node.js';
import { abridge, fail, originText, type Problem } from './problem.js';
import { plainScalar, taggedScalar } from './yaml-scalar.js';

const ODD_SPACE = /[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]/;
const ODD_SPACE_HINT = 'this line has a non-breaking or invisible space: replace it with an ordinary one';
const CURLY_HINT = 'curly quotes do not quote in YAML: use straight ones, " or \'';

interface Syntax {
  readonly contents: ParsedNode | null;
  readonly error?: { readonly offset: number; readonly message: string; readonly hint?: string };
  /** The length of the text that offsets refer to. */
  readonly end: number;
  position(offset: number): { readonly line: number; readonly column: number };
}

/** Deeper than any block that a config can open. */
const PADDING = ' '.repeat(4 * LIMITS.depth);

/** Characters that may be parsed again to repair indentation. */
const REPAIR_BUDGET = 2 ** 20;

function explain(error: YAMLError, text: string): { message: string; hint?: string; offset?: number } {
  const message = `invalid YAML: ${abridge(error.message)}`;
  const end = text.indexOf('\n', error.pos[1]);
  const lines = text.slice(text.lastIndexOf('\n', error.pos[0] - 1) + 1, end < 0 ? undefined : end);
  if (error.code === 'TAB_AS_INDENT' || /^ *\t/m.test(lines)) return { message, hint: 'indent with spaces, not tabs' };
  if (/^```/m.test(lines)) return { message, hint: 'remove the Markdown code fence (```) around the YAML' };
  if (ODD_SPACE.test(lines)) return { message, hint: ODD_SPACE_HINT };
  if (/[“”‘’]/.test(lines)) return { message, hint: CURLY_HINT };
  if (/[[{]/.test(lines.split('${')[0]!) && lines.includes('${')) {
    return { message, hint: "inside [ ] or { }, an interpolation needs quotes: '${key}'" };
  }
  // Such a line is read as plain text, and the parser stumbles only over a later one.
  const earlier = new RegExp(`^ *[\\w-]+:${ODD_SPACE.source}`, 'm').exec(text.slice(0, error.pos[0]));
  return earlier ? { message: 'invalid YAML: no space follows this key', hint: ODD_SPACE_HINT, offset: earlier.index } : { message };
}

/** Where the line starts that continues a quoted scalar or a flow collection with too little indentation, if that may be the error. */
function underIndentedLine({ message, pos: [offset] }: YAMLError, text: string): number | undefined {
  if (/^Flow \w+ in block collection must be sufficiently indented/.test(message)) {
    return offset < text.length ? text.lastIndexOf('\n', offset - 1) + 1 : undefined;
  }
  const gap = /^Missing closing .quote/.test(message) ? /^\s*\n(?=.*\S)/.exec(text.slice(offset)) : null;
  return gap ? offset + gap[0].length : undefined;
}

function parseOnce(text: string, padded: ReadonlySet<number>): Syntax & { readonly fault?: YAMLError } {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const position: Syntax['position'] = (offset) => {
    const { line, col } = lines.linePos(offset);
    return { line, column: Math.max(1, col - (padded.has(line) ? PADDING.length : 0)) };
  };
  const refusal = (error: Syntax['error']): Syntax => ({ contents: null, error, end: text.length, position });

  // The parser keeps its own stack, so depth can be checked before the composer recurses.
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > LIMITS.depth + 2) {
      return refusal({ offset: parser.offset, message: `this is nested deeper than the limit of ${LIMITS.depth} levels` });
    }
  }
  tokens.push(...parser.end());

  // The library's check for duplicate keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', merge: false, uniqueKeys: false, resolveKnownTags: false });
  const [document, second] = composer.compose(tokens, true, text.length);
  const fault = document!.errors.find(({ message }) => !message.startsWith('Comments must be separated'));
  if (fault) return { ...refusal({ offset: fault.pos[0], ...explain(fault, text) }), fault };
  if (!second) return { contents: document!.contents, end: text.length, position };
  const message = 'a config file holds one YAML document, and a second starts here';
  return refusal({ offset: second.range[0], message, hint: 'remove the --- line' });
}

/**
 * The library parses YAML 1.2. Files written for PyYAML may break two of its rules: a comment needs a space before it, and the
 * further lines of a quoted scalar or a flow collection must be indented. Such lines are indented, and the text is parsed again.
 */
function parseSyntax(text: string): Syntax {
  const first = parseOnce(text, new Set());
  const padded = new Set<number>();
  let attempt = first;
  for (let spent = 0; attempt.fault; spent += text.length) {
    const start = underIndentedLine(attempt.fault, text);
    if (start === undefined || spent > REPAIR_BUDGET || padded.has(attempt.position(start).line)) return first;
    padded.add(attempt.position(start).line);
    text = text.slice(0, start) + PADDING + text.slice(start);
    attempt = parseOnce(text, padded);
  }
  return attempt;
}

export interface YamlDocument {
  /** A map or a list. */
  readonly root: Node;
  /** Text that is valid YAML but probably not what its author meant. */
  readonly warnings: readonly Problem[];
}

const STANDARD_TAG = 'tag:yaml.org,2002:';
const CURLY_QUOTED = /^[“”„‘’‚].*[“”‘’]$|^[“„‘‚][^“”‘’]*$/s;
const MISPLACED_SPACE = new RegExp(`^-?${ODD_SPACE.source}|${ODD_SPACE.source}$|:${ODD_SPACE.source}`);

/** One pass over the parser's tree, which types the scalars and expands aliases and `<<`. */
class Reader {
  readonly warnings: Problem[] = [];
  private readonly anchors = new Map<string, Node>();

  constructor(
    private readonly locate: (offset: number) => Origin,
    /** The offset at which the text ends without a line break. */
    private readonly abruptEnd: number,
  ) {}

  read(source: ParsedNode | null, origin: Origin, depth: number): Node {
    if (source === null) return { value: null, origin };
    if (depth > LIMITS.depth) fail(origin, `this is nested deeper than the limit of ${LIMITS.depth} levels`);
    if (isAlias(source)) {
      const target = this.anchors.get(source.source);
      if (!target) fail(origin, `the alias *${source.source} has no finished anchor before it`, 'quote the value if it is text');
      return { value: target.value, origin };
    }
    let node: Node;
    if (isScalar(source)) {
      node = { value: this.scalar(source, origin), origin };
    } else {
      if (source.tag && source.tag !== STANDARD_TAG + (isSeq(source) ? 'seq' : 'map'))
        fail(origin, `the tag ${source.tag} is not supported`);
      const item = (child: ParsedNode): Node => this.read(child, child.range ? this.locate(child.range[0]) : origin, depth + 1);
      node = { value: isSeq(source) ? source.items.map(item) : this.entries(source, origin, depth), origin };
      const excess = excessOf(extentOf(node));
      if (excess) fail(origin, `with its aliases, this ${excess}`);
    }
    if (source.anchor) this.anchors.set(source.anchor, node);
    return node;
  }

  private scalar(source: YamlScalar.Parsed, origin: Origin): Scalar {
    const text = source.source;
    if (source.tag && source.tag !== '!') {
      const value = taggedScalar(source.tag.replace(STANDARD_TAG, ''), text);
      return value !== undefined ? value : fail(origin, `cannot read ${abridge(text)} as ${source.tag.replace(STANDARD_TAG, '!!')}`);
    }
    if (source.type?.startsWith('BLOCK') && source.range[1] >= this.abruptEnd) return text.replace(/\n$/, '');
    if (source.type !== 'PLAIN') return text;
    if (text.length > LIMITS.intDigits && /^[-+\d_:]+$/.test(text)) fail(origin, `a number has at most ${LIMITS.intDigits} digits`);
    if (CURLY_QUOTED.test(text)) this.warnings.push({ origin, message: `${abridge(text)} keeps its curly quotes`, hint: CURLY_HINT });
    if (MISPLACED_SPACE.test(text)) this.warnings.push({ origin, message: `"${abridge(text)}" is read as text`, hint: ODD_SPACE_HINT });
    return plainScalar(text);
  }

  private entries(source: YAMLMap.Parsed, mapOrigin: Origin, depth: number): Entries {
    const inherited: Entries[] = [];
    const own = new Map<Key, Node>();
    for (const pair of source.items) {
      const origin = pair.key?.range ? this.locate(pair.key.range[0]) : mapOrigin;
      const key = this.read(pair.key, origin, depth + 1);
      const value = this.read(pair.value, origin, depth + 1);
      if (isScalar(pair.key) && pair.key.type === 'PLAIN' && key.value === '<<') {
        for (const base of isList(value) ? value.value.toReversed() : [value]) {
          inherited.push(isMap(base) ? base.value : fail(origin, '<< takes a map or a list of maps'));
        }
        continue;
      }
      if (key.value === null || isContainer(key)) fail(origin, 'a key must be text, a number or a boolean', 'quote it');
      const twin = own.get(key.value as Key);
      if (twin && typeof key.value === 'string') {
        fail(origin, `duplicate key ${key.value}`, `it is first set at ${originText(twin.origin)}; keep one of the two`);
      }
      own.set(key.value as Key, value);
    }
    return inherited.length === 0 ? own : new Map([...inherited, own].flatMap((entries) => [...entries]));
  }
}

/** `source` is the file that holds the text, or the origin to give all its values. */
export function parseYaml(text: string, source: string | Origin): YamlDocument {
  const { contents, error, end, position } = parseSyntax(text);
  const locate = (offset: number): Origin => (typeof source === 'string' ? { kind: 'file', file: source, ...position(offset) } : source);
  if (error) fail(locate(error.offset), error.message, error.hint);

  const reader = new Reader(locate, text.endsWith('\n') ? Infinity : end);
  const origin = locate(0);
  const root = reader.read(contents, origin, 0);
  const { warnings } = reader;
  if (root.value === null) return { root: emptyMap(origin), warnings };
  // OmegaConf reads a lone word as a key with no value.
  if (typeof root.value === 'string') return { root: { value: new Map([[root.value, { value: null, origin }]]), origin }, warnings };
  return isContainer(root) ? { root, warnings } : fail(origin, 'a config must be a map or a list, not a single value');
}
