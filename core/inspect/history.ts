import type { Layer } from '../config/composer.js';
import { type Node, type Origin, type Path, historyOf, nodeAt } from '../config/node.js';
import { DEFAULT } from '../recipe/fill.js';
import { type Derivation, isSameSource } from '../recipe/workings.js';

/** One thing that happened to a key: it was given a value, or lost the one it had. */
export type Change = { readonly origin: Origin; readonly note?: string } & ({ readonly node: Node } | { readonly loss: string });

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
export function changesOf({ layers, tree }: Derivation, path: Path, site?: Origin): Change[] {
  const changes: Change[] = [];
  let standing = new Set<Origin>();
  let before: Node | undefined;
  for (const layer of layers) {
    const history = historyOf(nodeAt(layer.tree, path));
    const old = nodeAt(before, path);
    if (old && !history.some(({ origin }) => origin === old.origin)) changes.push(lossIn(layer, before!, path));
    for (const node of history.filter(({ origin }) => !standing.has(origin))) {
      changes.push({ origin: node.origin, note: isSameSource(node.origin, site) ? 'site default' : layer.note, node });
    }
    standing = new Set(history.map(({ origin }) => origin));
    before = layer.tree;
  }
  // A schema's default, or a part of what an interpolation gave.
  const last = nodeAt(tree, path);
  if (last && !standing.has(last.origin)) {
    changes.push({ origin: last.origin, node: last, note: last.origin === DEFAULT ? undefined : 'by way of an interpolation' });
  }
  return changes;
}
