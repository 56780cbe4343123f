// Properties of the packing, on random forests of sequences: the feeds alone must give each token exactly its own history.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { imagesOf, layOutChunk, layOutPrompts } from '#core/model/policy/batch-layout.js';
import { PrefixTree } from '#core/model/policy/prefix-tree.js';

const MERGE = 2;
const PLACEHOLDER = 3;

/** Two have the same size, so only their hashes tell them apart. */
const PICTURES = [
  { hash: 'a', rows: 2, columns: 6 },
  { hash: 'b', rows: 2, columns: 6 },
  { hash: 'c', rows: 4, columns: 4 },
  { hash: 'd', rows: 6, columns: 2 },
];

const architecture = { vocabularySize: 4, vision: { merge: MERGE } };
const tokenCount = ({ rows, columns }) => (rows * columns) / MERGE ** 2;

/** Each sequence goes on from some point of an earlier one. The alphabet is small, so they also meet by chance. */
const part = fc.oneof({ weight: 6, arbitrary: fc.nat(PLACEHOLDER) }, { weight: 1, arbitrary: fc.constantFrom(...PICTURES) });
const branch = fc.record({ from: fc.nat(), keep: fc.nat(40), tail: fc.array(part, { maxLength: 40, size: 'max' }) });
const forests = fc
  .array(branch, { minLength: 1, maxLength: 9 })
  .map((steps) => {
    const sequences = [[0]];
    for (const { from, keep, tail } of steps) sequences.push([...sequences[from % sequences.length].slice(0, keep), ...tail]);
    return sequences.filter((parts) => parts.length > 0);
  });

/** A prompt, and a label for each of its tokens that holds all that the model should see of it. Positions follow Qwen3-VL. */
function spell(parts) {
  const [tokens, images, labels] = [[], [], []];
  let time = 0;
  for (const part of parts) {
    if (typeof part === 'number') {
      tokens.push(part);
      labels.push(`${part} at ${[time, time, time]}`);
      time++;
      continue;
    }
    images.push({ start: tokens.length, length: tokenCount(part), patches: part });
    const [down, across] = [part.rows / MERGE, part.columns / MERGE];
    for (let row = 0; row < down; row++) {
      for (let column = 0; column < across; column++) {
        tokens.push(PLACEHOLDER);
        labels.push(`${part.hash}${row * across + column} at ${[time, time + row, time + column]}`);
      }
    }
    time += Math.max(down, across);
  }
  return { prompt: { tokens, images }, labels };
}

/** The labels of a pass's tokens, read from its feeds. */
function labelsOf(feeds, images) {
  const rows = [undefined, ...images.flatMap((image) => Array.from({ length: tokenCount(image) }, (_, at) => image.hash + at))];
  const position = (at) => feeds['text:positions'].data.subarray(3 * at, 3 * at + 3);
  return Array.from(feeds['text:ids'].data, (id, at) => `${rows[feeds['text:image_rows'].data[at]] ?? id} at ${position(at)}`);
}

/** The labels of the keys that a query sees, read from the feeds as the attention mask reads them. */
function seenBy(query, feeds, keyLabels) {
  const [width, span] = [feeds['text:order'].shape[0], feeds['text:keys'].shape[2]];
  const table = (name) => feeds[`text:${name}`].data.subarray(Math.floor(query / width) * span);
  const [keys, from, to, since] = ['keys', 'from', 'to', 'since'].map(table);
  const columns = [...Array(span).keys()].filter((column) => from[column] <= query % width && query % width < to[column]);
  return columns.filter((column) => since[column] <= feeds['text:step'].data[0]).map((column) => keyLabels[keys[column]]);
}

function grow(forest) {
  const tree = new PrefixTree({ merge: MERGE });
  const sequences = forest.map(spell).map((sequence) => ({ ...sequence, end: tree.add(sequence.prompt) }));
  return { sequences, nodes: tree.nodes() };
}

const holds = (t, name, property) => t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 150 }), name);

holds(
  t,
  'each distinct prefix is computed once',
  fc.property(forests, (forest) => {
    const { sequences, nodes } = grow(forest);
    const prefixes = sequences.flatMap(({ labels }) => labels.map((_, at) => labels.slice(0, at + 1).join()));
    assert.equal(nodes.length, new Set(prefixes).size);
  }),
);

holds(
  t,
  'each token sees itself and its ancestors, once each, however the tree is cut into cached passes',
  fc.property(forests, fc.integer({ min: 1, max: 200 }), (forest, passLength) => {
    const { sequences, nodes } = grow(forest);
    const cache = [];
    const seen = new Map();
    nodes.forEach((node, at) => (node.slot = nodes.length - at));
    for (let start = 0; start < nodes.length; start += passLength) {
      const pass = nodes.slice(start, start + passLength);
      const images = imagesOf(pass);
      const feeds = layOutPrompts(architecture, pass, pass.toReversed(), images);
      assert.equal(new Set(images).size, images.length, 'an image is encoded once in a pass');
      const labels = labelsOf(feeds, images);
      feeds['text:pages'].data.forEach((page, at) => (cache[page] = labels[at]));
      pass.toReversed().forEach((node, at) => {
        const query = feeds['text:outputs'].data[at];
        seen.set(node, { self: labels[query], history: seenBy(query, feeds, cache).sort() });
      });
    }
    for (const { end, labels } of sequences) {
      for (let node = end, length = labels.length; length > 0; node = node.parent, length--) {
        assert.deepEqual(seen.get(node), { self: labels[length - 1], history: labels.slice(0, length).sort() });
      }
    }
  }),
);

holds(
  t,
  'a row that is decoded sees its prompt and its own tokens so far, and nothing of the other rows',
  fc.property(forests, fc.integer({ min: 1, max: 5 }), (forest, steps) => {
    const { sequences, nodes } = grow(forest);
    nodes.forEach((node, at) => (node.slot = at + 1));
    const pages = sequences.map((_, row) => Array.from({ length: steps }, (_, step) => 1 + nodes.length + row * steps + step));
    const { tables, stepFeeds } = layOutChunk(sequences.map(({ end }) => end), pages);
    const path = (node) => (node.parent ? [...path(node.parent), node.slot] : []);
    const numbers = [...Array(pages.flat().at(-1) + 1).keys()];
    for (let step = 0; step < steps; step++) {
      const feeds = { ...tables, ...stepFeeds(step, []) };
      sequences.forEach(({ end }, row) => {
        assert.deepEqual(seenBy(row, feeds, numbers).sort(), [...path(end), ...pages[row].slice(0, step + 1)].sort());
        assert.equal(feeds['text:pages'].data[row], BigInt(pages[row][step]));
      });
    }
  }),
);
