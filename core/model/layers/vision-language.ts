// Joins a decoder and a vision tower: the tower's features take the places of the image tokens' embeddings.
import { maximum, type Tensor } from '../../tensor/index.js';
import { rowsOf } from '../../tensor/matrix.js';
import type { Architecture, TokenBatch, Vision, Weights } from './architecture.js';
import type { Decoder } from './decoder.js';

/** A language model that reads a vision tower's output. */
export function withVision(decoder: Decoder, tower: Vision): Architecture {
  const states = (weights: Weights, batch: TokenBatch): Tensor => {
    const all = batch.imageFeatures ?? tower.features(weights, batch.memory ?? {});
    const row = batch.imageRows.toFloat().sub(1);
    const [isText, isImage] = [row.less(-0.5), row.greater(-0.5)].map((mask) => mask.toFloat().reshape([-1, 1])) as [Tensor, Tensor];
    return decoder.states(weights, batch, (hidden, layer) => {
      const features = all[layer] && rowsOf(all[layer], maximum(row, 0).toIndex()).mul(isImage);
      return features ? (layer === 0 ? hidden.mul(isText) : hidden).add(features) : hidden;
    });
  };
  const { contextLength, vocabularySize, heads, recurrent } = decoder;
  return {
    sees: true,
    vision: tower,
    contextLength,
    vocabularySize,
    heads,
    recurrent,
    states,
    head: (weights, x) => decoder.head(weights, x),
    logits: (weights, batch) => decoder.head(weights, states(weights, batch)),
  };
}
