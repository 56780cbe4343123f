// `recipe diff --paper`: each departure from the paper, beside the published value and where that is written.
import { isDeepStrictEqual } from 'node:util';
import isPlainObject from 'lodash/isPlainObject.js';
import { counted } from '../../base/format.js';
import { childOf, entriesIn, fromPlain, isList, isMap, MISSING, nodeAt, toPlain, type Node, type Origin } from '../../config/node.js';
import { originText } from '../../config/problem.js';
import { departuresOf, paperStageOf, splitStageKey } from '../departures.js';
import type { Difference } from '../differences.js';
import { settingAt } from '../keys.js';
import type { Recipe } from '../load.js';
import type { Lock } from '../lock-file.js';
import { shownConfig } from '../secrets.js';
import { columns, valueText } from './value-text.js';

const EARLIER: Origin = { kind: 'other', label: 'until the run was resumed' };
const NOWHERE: Origin = { kind: 'other', label: '' };

/** A key, its entry in `paper.sources`, and its value in the recipe. */
interface Entry {
  readonly key: string;
  readonly source: Node | undefined;
  readonly here: Node | undefined;
  /** At `scale=paper`, where the source does not explain the departure. */
  readonly scaled?: Node;
}

/** An entry of `paper.sources` in words. */
export function publishedText(source: Node): string {
  const [paper, code, note] = ['paper', 'code', 'note'].map((name) => childOf(source, name));
  const values = [paper && `the paper: ${valueText(paper)}`, code && `the paper's code: ${valueText(code)}`, note?.value];
  return values.filter(Boolean).join('; ');
}

function entryLines({ key, source, here, scaled }: Entry): string[] {
  const published = (name: string, label: string): string[][] => {
    const node = childOf(source, name);
    return node ? [[label, valueText(node), originText(node.origin)]] : [];
  };
  const ours = here ? ['here', valueText(here), originText(here.origin)] : ['here', 'not set'];
  const note = childOf(source, 'note');
  const atScale = scaled && ['scale=paper', scaled.value === MISSING ? 'yours to give' : valueText(scaled), originText(scaled.origin)];
  const rows = [ours, ...(atScale ? [atScale] : []), ...published('paper', 'the paper'), ...published('code', 'its code')];
  return [`  ${key}`, ...columns(rows, '    '), ...(note ? [`    ${note.value}`] : [])];
}

/** What an entry of `paper.sources` gives for the paper and for its code. */
function publishedValues(source: Node | undefined): unknown[] {
  return ['paper', 'code'].flatMap((side) => childOf(source, side) ?? []).map(toPlain);
}

/** The paper and its code disagree, and the recipe follows one of them. */
function takesSide({ source, here }: Entry): boolean {
  const values = publishedValues(source);
  return values.length === 2 && !isDeepStrictEqual(values[0], values[1]) && values.some((each) => isDeepStrictEqual(each, toPlain(here)));
}

/** Each departure from the paper. A key is that of the last stage, whose result is the run's, unless it names another. */
export function paperText(recipe: Recipe): string {
  const { name, stages, composition } = recipe;
  const stage = stages.at(-1)!.name;
  const names = stages.map((each) => each.name);
  const paperScale = composition.paperScale();
  const listed = nodeAt(composition.stages.get(stage)!.tree, ['paper', 'sources']);
  const sources = new Map(entriesIn(listed).map(([key, source]) => [String(key), source]));
  const nodeIn = (tree: Node | undefined, key: string, isWhole: boolean): Node | undefined => {
    return tree && (isWhole ? nodeAt(tree, key.split('.')) : settingAt(tree, key));
  };
  const entryOf = (key: string, departure?: Difference): Entry => {
    const [named = stage, own] = splitStageKey(key);
    const source = sources.get(key) ?? sources.get(key.replace(/\.plugin$/, ''));
    const published = publishedValues(source);
    const here = nodeIn(composition.stages.get(named)?.tree, own, published.some(isPlainObject));
    if (!departure) return { key, source, here };
    const { value, expected } = departure;
    const there = nodeIn(paperScale?.get(paperStageOf(paperScale, names, named)!), own, false);
    // A value that a resume has replaced is no longer in the config, and a list of stages or members never was.
    const isAsSet = here !== undefined && (isMap(here) || isDeepStrictEqual(toPlain(here), value));
    const origin = isAsSet ? here.origin : here ? EARLIER : undefined;
    const isPublished = (each: unknown): boolean => published.some((other) => isDeepStrictEqual(other, each));
    return {
      key,
      source,
      here: origin || value !== null ? fromPlain(value, origin ?? NOWHERE) : undefined,
      scaled: !isPublished(expected) || isPublished(value) ? fromPlain(expected, there?.origin ?? NOWHERE) : undefined,
    };
  };
  const changes = childOf(composition.lock, 'changes');
  const found = departuresOf(recipe, { name: stage }, isList(changes) ? (toPlain(changes) as Lock['changes']) : []);
  const differing = found.map((departure) => entryOf(departure.key, departure));
  const contested = [...sources.keys()]
    .map((key) => entryOf(key))
    .filter((entry) => takesSide(entry) && !differing.some(({ source }) => source === entry.source));
  const { title, url, departures } = shownConfig(recipe, { name: stage }).paper;

  const subject = stages.length > 1 ? `${name} (stage ${stage})` : name;
  const cited = differing.filter(({ source }) => source).length;
  const ofPublished = `${cited || 'none'} of ${counted(sources.size, 'published setting')}`;
  let verdict = `${subject} differs from the paper in ${ofPublished}${paperScale ? ', and in no other from scale=paper' : ''}`;
  if (cited < differing.length) {
    const count = counted(differing.length, 'setting');
    verdict = `${subject} differs from the paper in ${count}, of which paper.sources lists ${cited || 'none'}`;
  } else if (sources.size === 0) {
    verdict = `${subject} ${paperScale ? 'does not differ from scale=paper, and ' : ''}lists no published values: paper.sources is empty`;
  }
  const paragraphs = [
    [[title, url].filter(Boolean).join(', '), verdict].filter(Boolean),
    differing.flatMap(entryLines),
    contested.length > 0 ? ['The paper and its code disagree, and this follows one of them:', ...contested.flatMap(entryLines)] : [],
    departures.length > 0 ? ['Departures on purpose (paper.departures):', ...departures.map((departure) => `  - ${departure}`)] : [],
  ];
  return paragraphs.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}
