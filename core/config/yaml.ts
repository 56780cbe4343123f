import type { ParsedNode, Scalar as YamlScalar, YAMLMap } from 'yaml';
import { LIMITS, excessOf, extentOf } from './limits.js';
import { type Entries, type Key, type Node, type Origin, type Scalar, emptyMap, isContainer, isList, isMap } from './node.js';
import { type Problem, abridge, fail, originText } from './problem.js';
import { plainScalar, taggedScalar } from './scalar.js';
import { parseSimpleYaml } from './simple-yaml.js';
import { CURLY_HINT, ODD_SPACE, ODD_SPACE_HINT, parseSyntax, yamlLibrary } from './syntax.js';

export interface YamlDocument {
  /** A map or a list. */
  readonly root: Node;
  /** Text that is valid YAML but probably not what its author meant. */
  readonly oddities: readonly Problem[];
}

const STANDARD_TAG = 'tag:yaml.org,2002:';
const CURLY_QUOTED = /^[“”„‘’‚].*[“”‘’]$|^[“„‘‚][^“”‘’]*$/s;
const MISPLACED_SPACE = new RegExp(`^-?${ODD_SPACE.source}|${ODD_SPACE.source}$|:${ODD_SPACE.source}`);

/** One pass over the parser's tree, which types the scalars and expands aliases and `<<`. */
class Reader {
  readonly oddities: Problem[] = [];
  private readonly anchors = new Map<string, Node>();

  constructor(
    private readonly locate: (offset: number) => Origin,
    /** The offset at which the text ends without a line break. */
    private readonly abruptEnd: number,
  ) {}

  read(source: ParsedNode | null, origin: Origin, depth: number): Node {
    const { isAlias, isScalar, isSeq } = yamlLibrary();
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
      if (yamlLibrary().isScalar(pair.key) && pair.key.type === 'PLAIN' && key.value === '<<') {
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
export function parseAnyYaml(text: string, source: string | Origin): YamlDocument {
  const { contents, error, end, position } = parseSyntax(text);
  const locate = (offset: number): Origin => (typeof source === 'string' ? { kind: 'file', file: source, ...position(offset) } : source);
  if (error) fail(locate(error.offset), error.message, error.hint);

  const reader = new Reader(locate, text.endsWith('\n') ? Infinity : end);
  const origin = locate(0);
  const root = reader.read(contents, origin, 0);
  const { oddities } = reader;
  if (root.value === null) return { root: emptyMap(origin), oddities };
  // OmegaConf reads a lone word as a key with no value.
  if (typeof root.value === 'string') return { root: { value: new Map([[root.value, { value: null, origin }]]), origin }, oddities };
  return isContainer(root) ? { root, oddities } : fail(origin, 'a config must be a map or a list, not a single value');
}

export function parseYaml(text: string, file: string): YamlDocument {
  const root = parseSimpleYaml(text, file);
  return root && !excessOf(extentOf(root)) ? { root, oddities: [] } : parseAnyYaml(text, file);
}
