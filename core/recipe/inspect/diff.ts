// `recipe diff`: the keys in which two recipes, configs or runs differ, stage by stage.
import { isDeepStrictEqual } from 'node:util';
import groupBy from 'lodash/groupBy.js';
import {
  childOf, entriesIn, fromPlain, isMap, keysIn, MISSING, pathText, toPlain, withChild, type Node, type Path,
} from '../../config/node.js';
import { SEVERAL } from '../../plugin/slots.js';
import { DEFAULT } from '../fill-defaults.js';
import { isWithin } from '../keys.js';
import type { Subject } from './subject.js';
import { columns, valueText } from './value-text.js';

/** A key whose values differ. A side that lacks the key is undefined. */
export interface Row {
  readonly key: string;
  readonly a?: Node;
  readonly b?: Node;
  /** Absent when it holds for every stage that was compared. */
  readonly stages?: readonly string[];
}

/** A lock file may refer to a secret that this shell does not have. */
function asWritten(node: Node | undefined): Node | undefined {
  return node?.value === MISSING && node.interpolation ? { ...node, value: node.interpolation.text } : node;
}

function compare(first: Node | undefined, second: Node | undefined, path: Path): Row[] {
  const [a, b] = [asWritten(first), asWritten(second)];
  const keys = new Set([a, b].flatMap((node) => entriesIn(node).map(([key]) => key)));
  if (keys.size > 0 && [a, b].every((node) => !node || isMap(node))) {
    return [...keys].flatMap((key) => compare(childOf(a, key), childOf(b, key), [...path, key]));
  }
  return isDeepStrictEqual(toPlain(a), toPlain(b)) ? [] : [{ key: pathText(path), a, b }];
}

function namesRow(key: string, a: readonly unknown[], b: readonly unknown[]): Row[] {
  return isDeepStrictEqual(a, b) ? [] : [{ key, a: fromPlain(a, DEFAULT), b: fromPlain(b, DEFAULT) }];
}

/** Plugins that share a slot wrap each other, so their order counts. */
function memberRows(a: Node, b: Node): Row[] {
  return SEVERAL.flatMap((slot) => namesRow(slot, keysIn(childOf(a, slot)), keysIn(childOf(b, slot))));
}

/** Stages of one name are compared, and so are the last two, whose results are the runs', if neither has a namesake. */
function pairsOf(first: Subject, second: Subject): [string, string][] {
  const [a, b] = [[...first.stages.keys()], [...second.stages.keys()]];
  const pairs = a.filter((name) => b.includes(name)).map((name): [string, string] => [name, name]);
  const [lastA, lastB] = [a.at(-1)!, b.at(-1)!];
  return b.includes(lastA) || a.includes(lastB) ? pairs : [...pairs, [lastA, lastB]];
}

/** Where a run lies, and what it is measured against, say nothing of what it did. */
function factsOf(lock: Node): Node {
  return isMap(lock) ? withChild(withChild(lock, 'directory', undefined), 'paper_scale', undefined) : lock;
}

/** What differs between two configs, and between the facts of two lock files. */
export function differences(a: Subject, b: Subject): Row[] {
  const [namesA, namesB] = [[...a.stages.keys()], [...b.stages.keys()]];
  const pairs = pairsOf(a, b);
  const found = new Map<string, Row & { stages: string[] }>();
  for (const [nameA, nameB] of pairs) {
    const [treeA, treeB] = [a.stages.get(nameA)!.tree, b.stages.get(nameB)!.tree];
    for (const row of [...compare(treeA, treeB, []), ...(a.recipe && b.recipe ? memberRows(treeA, treeB) : [])]) {
      const id = JSON.stringify([row.key, row.a && valueText(row.a), row.b && valueText(row.b)]);
      if (!found.has(id)) found.set(id, { ...row, stages: [] });
      found.get(id)!.stages.push(nameA === nameB ? nameA : `${nameA} with ${nameB}`);
    }
  }
  const rows = [...found.values()].map(({ stages, ...row }) => (stages.length === pairs.length ? row : { ...row, stages }));
  const sections = groupBy(rows, ({ key }) => `section ${key.split('.')[0]}`);
  return [
    ...namesRow('stages', namesA, namesB),
    ...Object.values(sections).flat(),
    ...(a.lock && b.lock ? compare(factsOf(a.lock), factsOf(b.lock), ['lock']) : []),
  ];
}

/** Two papers differ in every line of their notes, which would bury the settings. */
const MOST_PAPER_ROWS = 4;

export function differencesText(first: Subject, second: Subject, labels: readonly [string, string]): string {
  const rows = differences(first, second);
  if (rows.length === 0) return `no differences between ${labels[0]} and ${labels[1]}`;
  const isNote = ({ key }: Row): boolean => isWithin(key, 'paper') && key !== 'paper.title';
  const notes = rows.filter(isNote);
  const listed = notes.length > MOST_PAPER_ROWS ? rows.filter((row) => !isNote(row)) : rows;
  const cell = (node: Node | undefined): string => (node ? valueText(node) : '(absent)');
  const cells = listed.map(({ key, a, b, stages }) => [key, cell(a), cell(b), stages ? `in stage ${stages.join(', ')}` : '']);
  const rest = listed === rows ? [] : [`  and ${notes.length} more under paper, which change no training; --json lists them`];
  const pairs = pairsOf(first, second);
  const isPartial = pairs.some(([a, b]) => a !== b) || pairs.length < Math.max(first.stages.size, second.stages.size);
  const compared = isPartial ? [`stages compared: ${pairs.map(([a, b]) => (a === b ? a : `${a} with ${b}`)).join(', ')}`] : [];
  return [`a: ${labels[0]}`, `b: ${labels[1]}`, ...compared, '', ...columns([['', 'a', 'b'], ...cells]), ...rest].join('\n');
}
