import range from 'lodash/range.js';
import type { Tensor } from '../../tensor/index.js';
import type { TokenBatch } from './architecture.js';

/**
 * A depthwise convolution over each token and its ancestors. x: [tokens, channels]. kernel: [channels, 1, taps], as in torch's Conv1d,
 * whose last tap is the token's own. Each tap is added to the sum that the token before had, so the cache keeps taps − 1 such sums.
 */
export function causalConvolution(batch: TokenBatch, name: string, x: Tensor, kernel: Tensor): Tensor {
  const term = (tap: number): Tensor => x.mul(kernel.slice(2, tap, 1).reshape([-1]));
  return range(1, kernel.size(2)).reduce((sum, tap) => batch.previous(`${name}.${tap}`, sum).add(term(tap)), term(0));
}
