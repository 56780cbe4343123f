import { LineCounter, type ParsedNode, type Scalar as YamlScalar, type YAMLError, type YAMLMap, isAlias, isScalar, isSeq, parseDocument } from 'yaml';
import { LIMITS, excessOf, extentOf } from './limits.js';
import { type Entries, type Key, type Node, type Origin, type Scalar, emptyMap, isContainer, isList, isMap } from './node.js';
import { type Problem, abridge, fail, originText } from './problem.js';
import { plainScalar, taggedScalar } from './scalar.js';

export interface YamlDocument {
  /** A map or a list. */
  readonly root: Node;
  /** Text that is valid YAML but probably not what its author meant. */
  readonly oddities: readonly Problem[];
}

const STANDARD_TAG = 'tag:yaml.org,2002:';
const CURLY_QUOTED = /^[“”„‘’‚].*[“”‘’]$|^[“„‘‚][^“”‘’]*$/s;
const ODD_SPACE = /[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]/;
const MISPLACED_SPACE = new RegExp(`^-?${ODD_SPACE.source}|${ODD_SPACE.source}$|:${ODD_SPACE.source}`);
const ODD_SPACE_HINT = 'this line has a non-breaking or invisible space: replace it with an ordinary one';
const CURLY_HINT = 'curly quotes do not quote in YAML: use straight ones, " or \'';

/** One pass over the parser's tree, which types the scalars and expands aliases and `<<`. */
class Reader {
  readonly oddities: Problem[] = [];
  private readonly anchors = new Map<string, Node>();

  constructor(private readonly locate: (offset: number) => Origin) {}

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
      if (source.tag && source.tag !== STANDARD_TAG + (isSeq(source) ? 'seq' : 'map')) fail(origin, `the tag ${source.tag} is not supported`);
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
    if (source.type !== 'PLAIN') return text;
    if (text.length > LIMITS.intDigits && /^[-+\d_:]+$/.test(text)) fail(origin, `a number has at most ${LIMITS.intDigits} digits`);
    if (CURLY_QUOTED.test(text)) this.oddities.push({ origin, message: `${abridge(text)} keeps its curly quotes`, hint: CURLY_HINT });
    if (MISPLACED_SPACE.test(text)) this.oddities.push({ origin, message: `"${abridge(text)}" is read as text`, hint: ODD_SPACE_HINT });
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

function syntaxProblem(error: YAMLError, text: string): [message: string, hint?: string] {
  if (error.code === 'MULTIPLE_DOCS') return ['a config file holds one YAML document, and a second starts here', 'remove the --- line'];
  if (error.code === 'RESOURCE_EXHAUSTION') return [`this is nested deeper than the limit of ${LIMITS.depth} levels`];
  const message = `invalid YAML: ${abridge(error.message)}`;
  const end = text.indexOf('\n', error.pos[1]);
  const lines = text.slice(text.lastIndexOf('\n', error.pos[0] - 1) + 1, end < 0 ? undefined : end);
  if (error.code === 'TAB_AS_INDENT' || /^ *\t/m.test(lines)) return [message, 'indent with spaces, not tabs'];
  if (ODD_SPACE.test(lines)) return [message, ODD_SPACE_HINT];
  if (/[“”‘’]/.test(lines)) return [message, CURLY_HINT];
  if (/[[{,]\s*[^'"\s]*\$\{/.test(lines)) return [message, "inside [ ] or { }, an interpolation needs quotes: '${key}'"];
  return [message];
}

/** YAML 1.2 wants a space before a comment, where YAML 1.1 parsers do not. */
function isStricterThanYaml11(error: YAMLError): boolean {
  return error.code === 'MISSING_CHAR' && error.message.startsWith('Comments must be separated');
}

/** `source` is the file that holds the text, or the origin to give all its values. */
export function parseYaml(text: string, source: string | Origin): YamlDocument {
  const lineCounter = new LineCounter();
  const locate = (offset: number): Origin => {
    if (typeof source !== 'string') return source;
    const { line, col } = lineCounter.linePos(offset);
    return { kind: 'file', file: source, line: Math.max(1, line), column: Math.max(1, col) };
  };
  // The library's check for duplicate keys takes quadratic time.
  const document = parseDocument(text, { schema: 'failsafe', merge: false, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false, lineCounter });
  const error = document.errors.find((candidate) => !isStricterThanYaml11(candidate));
  if (error) fail(locate(error.pos[0]), ...syntaxProblem(error, text));

  const reader = new Reader(locate);
  const origin = locate(0);
  const root = reader.read(document.contents, origin, 0);
  const { oddities } = reader;
  if (root.value === null) return { root: emptyMap(origin), oddities };
  // OmegaConf reads a lone word as a key with no value.
  if (typeof root.value === 'string') return { root: { value: new Map([[root.value, { value: null, origin }]]), origin }, oddities };
  return isContainer(root) ? { root, oddities } : fail(origin, 'a config must be a map or a list, not a single value');
}
