// `recipe explain`: a key's value and meaning, each file and override that set it, and what its interpolations read.
import type { Layer } from '../../config/composer.js';
import { pathIn } from '../../config/config.js';
import {
  childOf, fromPlain, historyOf, isMap, keysReadBy, MISSING, nodeAt, pathText, walk, type Node, type Origin, type Path,
} from '../../config/node.js';
import { fail, originText } from '../../config/problem.js';
import { closest, suggestion } from '../../config/suggest.js';
import { Catalog, isSlot, schemaAt, schemaOf, type Schema } from '../catalog.js';
import type { StageCheck } from '../check/stage.js';
import { isSameSource, type Derivation } from '../composition.js';
import { DEFAULT } from '../fill-defaults.js';
import { isRead, isWithin, keysRead, leavesOf } from '../keys.js';
import { publishedText } from './paper.js';
import type { Subject } from './subject.js';
import { columns, isSecret, valueText } from './value-text.js';

/** One thing that happened to a key: it was given a value, or lost the one it had. */
type Change = { readonly origin: Origin; readonly note?: string } & ({ readonly node: Node } | { readonly loss: string });

function lossIn({ cause, tree, note }: Layer, before: Node, path: Path): Change {
  const holders = path.map((_, depth) => path.slice(0, depth)).toReversed();
  for (const holder of holders.filter(({ length }) => length > 0)) {
    const [was, is] = [before, tree].map((root) => nodeAt(root, [...holder, 'plugin']));
    if (is && is.value !== was?.value) return { origin: is.origin, note, loss: `dropped, as ${holder.join('.')} becomes ${is.value}` };
  }
  const nearest = holders.map((holder) => nodeAt(tree, holder)).find(Boolean)!;
  return { origin: cause.kind === 'override' ? cause : nearest.origin, note, loss: 'removed' };
}

/** All that happened to a key, in order. The layers also tell what a value's own history does not: when it was removed or dropped. */
function changesOf({ layers, tree }: Derivation, path: Path, site?: Origin): Change[] {
  const changes: Change[] = [];
  let known = new Set<Origin>();
  let before: Node | undefined;
  for (const layer of layers) {
    const history = historyOf(nodeAt(layer.tree, path));
    const old = nodeAt(before, path);
    if (old && !history.some(({ origin }) => origin === old.origin)) changes.push(lossIn(layer, before!, path));
    for (const node of history.filter(({ origin }) => !known.has(origin))) {
      changes.push({ origin: node.origin, note: isSameSource(node.origin, site) ? 'site default' : layer.note, node });
    }
    known = new Set(history.map(({ origin }) => origin));
    before = layer.tree;
  }
  // A schema's default, or a part of what an interpolation gave.
  const last = nodeAt(tree, path);
  if (last && !known.has(last.origin)) {
    changes.push({ origin: last.origin, node: last, note: last.origin === DEFAULT ? undefined : 'by way of an interpolation' });
  }
  return changes;
}

function shown(node: Node): string {
  return isSecret(node) ? `${node.value} (a secret, not shown)` : valueText(node);
}

function changeRow(change: Change): string[] {
  const what = 'loss' in change ? change.loss : (change.node.interpolation?.text ?? valueText(change.node));
  return [originText(change.origin), what, change.note ? `(${change.note})` : ''];
}

function prefixesOf(path: Path): Path[] {
  return path.map((_, depth) => path.slice(0, depth + 1));
}

/** The outermost interpolations in a value. */
function interpolationsIn(node: Node, path: Path): [Path, Node][] {
  return walk(node, path, (outer) => !outer.interpolation).filter(([, inner]) => inner.interpolation);
}

/** One key of one stage. */
class Explanation {
  readonly path: Path;
  readonly node: Node | undefined;
  private readonly tree: Node;
  private readonly root: Schema | undefined;
  private readonly traced = new Set<string>();

  constructor(
    private readonly subject: Subject,
    private readonly derivation: Derivation,
    key: string,
    private readonly check: StageCheck | undefined,
  ) {
    this.tree = derivation.tree;
    const steps = key.split('.');
    // The parts of a secret are as hidden as the whole.
    this.path = pathIn(this.tree, steps) ?? prefixesOf(steps).find((prefix) => isSecret(nodeAt(this.tree, prefix))) ?? steps;
    this.node = nodeAt(this.tree, this.path);
    this.root = subject.recipe && schemaOf(this.tree, new Catalog(subject.recipe.plugins));
  }

  get isKnown(): boolean {
    return Boolean(this.node ?? this.schema) || this.changes(this.path).length > 0;
  }

  get headline(): string {
    const { node } = this;
    if (!node) return `${pathText(this.path)} is not set`;
    return this.isSection(node) ? pathText(this.path) : `${pathText(this.path)} = ${shown(node)}`;
  }

  body(): string[] {
    const { node, path } = this;
    const facts = this.facts().map((fact) => `  ${fact}`);
    if (!node || !this.isSection(node)) return [...facts, ...this.history(path, 'set'), ...this.interpolations()];
    const rows = leavesOf({ value: node.value, origin: node.origin }, path).map(([inner, leaf]) => {
      return [pathText(inner), shown(leaf), originText(leaf.origin) + (leaf.interpolation ? `, by ${leaf.interpolation.text}` : '')];
    });
    const chosen = this.root && childOf(node, 'plugin') ? this.history([...path, 'plugin'], 'its plugin was chosen') : [];
    return [...facts, '', ...columns(rows), ...chosen, ...(node.interpolation ? this.interpolations() : [])];
  }

  private get schema(): Schema | undefined {
    const stage = schemaAt(this.root, ['stages', 'any']);
    return schemaAt(this.path[0] === 'from' ? stage : this.root, this.path);
  }

  private isSection(node: Node): boolean {
    return isMap(node) && node.value.size > 0;
  }

  private changes(path: Path): Change[] {
    return changesOf(this.derivation, path, this.subject.site);
  }

  private facts(): string[] {
    const { schema, path, node, tree } = this;
    const key = pathText(path);
    const isOption = this.root && isSlot(path[0]) && path.length > 1 && path.at(-1) !== 'plugin';
    const plugin = isOption ? nodeAt(tree, [...path.slice(0, -1), 'plugin']) : undefined;
    const owner = plugin && `${pathText(path.slice(0, -1))} ${plugin.value} (${originText(plugin.origin)})`;
    const sources = this.root && nodeAt(tree, ['paper', 'sources']);
    const source = [key, `${key}.plugin`, key.replace(/\.plugin$/, '')].map((name) => childOf(sources, name)).find(isMap);
    const readers = interpolationsIn(tree, []).filter(([, reader]) => keysReadBy(reader).some((read) => isWithin(key, read)));
    const noEffect = node && readers.length === 0 ? this.check?.noEffectOf(key) : undefined;
    const trees = [...this.subject.stages.values()].map((stage) => stage.tree);
    const isUnread = this.root && node && path[0] === 'vars' && !isRead(key, keysRead(trees));
    const hasDefault = schema?.default !== undefined && !(node && this.isSection(node));
    return [
      schema?.description,
      owner && (node ? `an option of ${owner}` : `not an option of ${owner}`),
      hasDefault && `default: ${valueText(fromPlain(schema.default, DEFAULT))}`,
      source && `${publishedText(source)} (${originText(source.origin)})`,
      readers.length > 0 && `read by ${readers.map(([reader]) => pathText(reader)).join(', ')}`,
      isUnread && 'no interpolation reads it',
      noEffect && `no effect: ${noEffect.reason}`,
    ].filter((fact) => typeof fact === 'string');
  }

  private history(path: Path, what: string): string[] {
    const changes = this.changes(path);
    return changes.length === 0 ? [] : ['', `  ${what}, in this order, by`, ...columns(changes.map(changeRow), '    ')];
  }

  private interpolations(): string[] {
    const holder = prefixesOf(this.path).find((prefix) => nodeAt(this.tree, prefix)?.interpolation) ?? this.path;
    const node = nodeAt(this.tree, holder);
    const rows = (node ? interpolationsIn(node, holder) : []).flatMap(([path, inner]) => this.trace(path, inner, ''));
    return rows.length === 0 ? [] : ['', '  interpolated', ...columns(rows, '    ')];
  }

  /** A value, and under it all that it read. A key that is read twice is followed once. */
  private trace(path: Path, node: Node, indent: string): string[][] {
    const key = pathText(path);
    const written = node.interpolation?.text;
    const result = node.value === MISSING && written ? 'cannot be resolved' : isSecret(node) ? 'a secret' : valueText(node);
    const rows = [[`${indent}${key} = ${written ? `${written} → ` : ''}${result}`, originText(node.origin)]];
    if (this.traced.has(key)) return rows;
    this.traced.add(key);
    const inner = `${indent}  `;
    if (!node.interpolation) return [...rows, ...interpolationsIn(node, path).flatMap(([at, child]) => this.trace(at, child, inner))];
    for (const read of node.interpolation.reads) {
      if (read.kind === 'env') {
        rows.push([`${inner}the environment variable ${read.name}`, process.env[read.name] === undefined ? 'not set' : 'set']);
      } else if (read.kind === 'key') {
        const staged = this.root && read.path[0] === 'stages' ? this.subject.stages.get(String(read.path[1])) : undefined;
        const target = staged ? nodeAt(staged.tree, read.path.slice(2)) : nodeAt(this.tree, read.path);
        rows.push(...(target ? this.trace(read.path, target, inner) : [[inner + pathText(read.path)]]));
      }
    }
    return rows;
  }
}

function refuseKey(key: string, subject: Subject, trees: readonly Node[]): never {
  if (key.includes('=')) fail(undefined, `${key} looks like an override`, 'name the key to explain first, and then the overrides');
  const steps = key.split('.');
  const [slot] = steps;
  const catalog = new Catalog(subject.recipe?.plugins ?? []);
  const takers = steps.length > 1 && isSlot(slot) ? catalog.taking(slot, steps.slice(1)) : [];
  if (takers.length > 0) {
    const chosen = nodeAt(trees.at(-1), [slot!, 'plugin'])?.value;
    const hint = `it is an option of ${takers.join(' and ')}; add ${slot}=${takers[0]}`;
    fail(undefined, `${key} is not an option of ${slot} ${chosen}`, hint);
  }
  const keys = [...new Set(trees.flatMap((tree) => leavesOf(tree).flatMap(([path]) => prefixesOf(path).map(pathText))))];
  const namesakes = keys.filter((known) => known.endsWith(`.${steps.at(-1)}`) && !isWithin(known, 'paper'));
  const near = closest(key, keys) ?? (namesakes.slice(0, 4).join(' or ') || undefined);
  const parent = prefixesOf(steps).map(pathText).findLast((prefix) => keys.includes(prefix));
  const depth = parent === undefined ? 1 : parent.split('.').length + 1;
  const neighbours = keys.filter((known) => (parent === undefined || isWithin(known, parent)) && known.split('.').length === depth);
  const hint = near === undefined ? suggestion(key, neighbours, 'known keys') : `did you mean ${near}?`;
  return fail(undefined, `${key} is not a known key`, hint);
}

function stagesText({ stages }: Subject): string {
  const rows = [...stages].map(([name, { tree, layers }]) => {
    const [from, own] = [childOf(tree, 'from'), layers.find(({ note }) => note !== undefined)];
    return [name, from ? `from ${valueText(from)}` : '', own ? originText(own.cause) : ''];
  });
  return ['stages', ...columns(rows)].join('\n');
}

function groupText({ choices, options }: Subject, group: string): string {
  const lines = [`${group} = ${choices.get(group)}`, `  a group of files, chosen by the defaults list or with ${group}=<option>`];
  return [...lines, `  options: ${options(group.split('@')[0]!).join(', ')}`].join('\n');
}

/** Why `key` is what it is. Stages of which the same is to be said share a paragraph; `stages.<name>.<key>` asks about one. */
export function explain(subject: Subject, key: string, checks: readonly StageCheck[] = []): string {
  let stages = [...subject.stages];
  let inner = key;
  const [first, name, ...rest] = key.split('.');
  if (subject.recipe && first === 'stages') {
    if (name === undefined) return stagesText(subject);
    if (!subject.stages.has(name)) {
      fail(undefined, `${name} is not a stage of this recipe`, suggestion(name, [...subject.stages.keys()], 'stages'));
    }
    stages = stages.filter(([other]) => other === name);
    inner = rest.join('.');
    if (inner === '') {
      const rows = leavesOf(stages[0]![1].tree).filter(([[section]]) => section !== 'paper');
      return [key, ...columns(rows.map(([path, leaf]) => [pathText(path), shown(leaf), originText(leaf.origin)]))].join('\n');
    }
  }
  const explanations = stages.map(([stage, derivation]) => {
    return new Explanation(subject, derivation, inner, checks.find((check) => check.stage.name === stage));
  });
  const group = subject.choices.has(key) ? [groupText(subject, key)] : [];
  if (!explanations.some(({ isKnown }) => isKnown)) return group[0] ?? refuseKey(inner, subject, stages.map(([, { tree }]) => tree));

  const texts = explanations.map((explanation) => [explanation.headline, ...explanation.body()].join('\n'));
  const labelled = [...new Set(texts)].map((text) => {
    const names = stages.filter((_, index) => texts[index] === text).map(([name]) => name);
    if (subject.stages.size === 1) return text;
    const label = names.length === subject.stages.size ? 'in every stage' : `in stage ${names.join(', ')}`;
    return text.replace(/$/m, () => `   (${label})`);
  });
  return [...group, ...labelled].join('\n\n');
}
