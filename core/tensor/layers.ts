// Operations of neural networks that the runtime has one kernel for. All act on the last axis.
import { Tensor } from './tensor.js';

export function softmax(x: Tensor): Tensor {
  return new Tensor('Softmax', [x], x.shape, { axis: -1 });
}

export function logSoftmax(x: Tensor): Tensor {
  return new Tensor('LogSoftmax', [x], x.shape, { axis: -1 });
}

export function silu(x: Tensor): Tensor {
  return x.mul(x.sigmoid());
}

export function gelu(x: Tensor, approximate: 'none' | 'tanh'): Tensor {
  return new Tensor('Gelu', [x], x.shape, { approximate });
}

export function rmsNorm(x: Tensor, weight: Tensor, epsilon: number): Tensor {
  return new Tensor('RMSNormalization', [x, weight], x.shape, { axis: -1, epsilon });
}

export function layerNorm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: number): Tensor {
  return new Tensor('LayerNormalization', [x, weight, bias], x.shape, { axis: -1, epsilon });
}

/**
 * Turns entry i of each head together with entry i + headSize/2. The angles get no gradient.
 * x: [tokens, heads × headSize]; cos, sin: [tokens, headSize/2].
 */
export function rotate(x: Tensor, cos: Tensor, sin: Tensor): Tensor {
  const batched = (tensor: Tensor): Tensor => tensor.reshape([1, ...tensor.shape]);
  const inputs = [batched(x), batched(cos).detach(), batched(sin).detach()];
  return new Tensor('RotaryEmbedding', inputs, [1, ...x.shape], { num_heads: x.size(-1) / (2 * cos.size(-1)) }).reshape(x.shape);
}
