// Where config.json ties the head to the embeddings, the stored tensors have the last word, as in transformers 5:
// a head that differs from the embeddings stays apart from them, and a head that is stored alone serves as both.
import range from 'lodash/range.js';
import { isJsonObject } from '../../base/json.js';
import { bytesOf } from '../../tensor/data.js';
import { input } from '../../tensor/index.js';
import { listTensors, readTensor, type StoredTensor } from '../../tensor/safetensors.js';
import { sameShape } from '../../tensor/shape.js';
import type { ModelFiles } from '../hub/model-files.js';
import type { Architecture, Weights } from '../layers/architecture.js';
import { Parameters } from './parameters.js';

interface Model {
  readonly files: ModelFiles;
  readonly architecture: Architecture;
}

const HEAD = 'lm_head.weight';
/** A large vocabulary's matrices take gigabytes, so they are compared in blocks. */
const BLOCK_ROWS = 1024;

function blockAt(matrix: StoredTensor, row: number): Uint8Array {
  const [rows, width] = matrix.shape as [number, number];
  const [count, rowBytes] = [Math.min(BLOCK_ROWS, rows - row), matrix.bytes / rows];
  return bytesOf(readTensor({ ...matrix, shape: [count, width], offset: matrix.offset + row * rowBytes, bytes: count * rowBytes }));
}

function areEqual(one: StoredTensor, other: StoredTensor): boolean {
  const agreeAt = (row: number): boolean => Buffer.compare(blockAt(one, row), blockAt(other, row)) === 0;
  return sameShape(one.shape, other.shape) && range(0, one.shape[0], BLOCK_ROWS).every(agreeAt);
}

/** A spread would lose the methods of a class. */
function overriding<T extends object>(base: T, changes: Partial<T>): T {
  return Object.assign(Object.create(base) as T, changes);
}

function withOwnHead(weights: Weights): Weights {
  return overriding(weights, {
    head: (x, outputs) => weights.head(x, outputs),
    forRows: (...args) => withOwnHead(weights.forRows(...args)),
  });
}

export function untiedConfig({ config }: ModelFiles): ModelFiles['config'] {
  const [text, apart] = [config['text_config'], { tie_word_embeddings: false }];
  return { ...config, ...apart, ...(isJsonObject(text) && { text_config: { ...text, ...apart } }) };
}

/** The model as the safetensors files `shards` have it. The result's `currentName` is for those files, and not for an adapter's. */
export function withStoredHead(model: Model, shards: readonly string[]): Model {
  const { files, architecture } = model;
  const { currentName = (name): string => name } = architecture;
  const stored = new Map(shards.flatMap(listTensors).map((tensor) => [currentName(tensor.name), tensor]));
  const head = stored.get(HEAD);
  if (head?.shape.length !== 2) return model;

  const asked = new Parameters(undefined);
  architecture.head(asked, input('states', ['outputs', head.shape[1]!]));
  const tiedTo = asked.layers.has('lm_head') && asked.all.find(({ shape }) => shape.length === 2)?.name;
  if (!tiedTo || asked.merged.has(HEAD)) return model;

  const embeddings = stored.get(tiedTo);
  if (!embeddings) {
    return { files, architecture: overriding(architecture, { currentName: (name) => (name === head.name ? tiedTo : currentName(name)) }) };
  }
  if (areEqual(head, embeddings)) return model;
  return {
    files: { ...files, config: untiedConfig(files) },
    architecture: overriding(architecture, {
      head: (weights, states) => architecture.head(withOwnHead(weights), states),
      logits: (weights, batch) => architecture.logits(withOwnHead(weights), batch),
    }),
  };
}
