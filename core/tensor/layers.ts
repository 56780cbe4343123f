// Operations of neural networks that have a kernel or a gradient of their own. All act on the last axis.
import range from 'lodash/range.js';
import { inverseRms } from './derivatives.js';
import { concat, constant, matmul, maximum, minimum, Tensor, transient, where, withGradient } from './tensor.js';

export function softmax(x: Tensor): Tensor {
  return new Tensor('Softmax', [x], x.shape, { axis: -1 });
}

export function logSoftmax(x: Tensor): Tensor {
  return new Tensor('LogSoftmax', [x], x.shape, { axis: -1 });
}

/** log(1 + eˣ), which does not overflow. */
export function softplus(x: Tensor): Tensor {
  return withGradient(maximum(x, 0).add(minimum(x, x.neg()).exp().add(1).log()), [x], (g) => [g.mul(x.sigmoid())]);
}

/** The columns of each row's `k` largest entries, largest first, for `pick`. Of equal entries the first wins. x: [rows, columns]. */
export function topK(x: Tensor, k: number): Tensor {
  const columns = x.size(1);
  const fromEnd = constant(range(columns, 0));
  // `open` keeps a row of NaNs from giving one column twice.
  let [rest, open] = [x.detach(), fromEnd];
  const found = range(k).map(() => {
    const best = where(rest.less(rest.rowMax()), 0, open).rowMax();
    const isBest = fromEnd.sub(best).square().less(0.5);
    [rest, open] = [where(isBest, -3e38, rest), where(isBest, 0, open)];
    return best;
  });
  return constant(columns).sub(found.reduce((all, best) => concat(all, best, 1))).toIndex();
}

/** gate·σ(gate)·up. Its gradient keeps only the two inputs. */
export function swiglu(gate: Tensor, up: Tensor): Tensor {
  const silu = (): { open: Tensor; value: Tensor } => {
    // Written as σ(gate), it would be merged with the forward pass's, which would then be kept.
    const open = constant(1).sub(gate.neg().sigmoid());
    return { open, value: gate.mul(open) };
  };
  const product = withGradient(gate.mul(gate.sigmoid()).mul(up), [gate, up], (g) => {
    const { open, value } = silu();
    // silu′ = σ + silu·(1 − σ)
    return [g.mul(up).mul(open.add(value.mul(gate.neg().sigmoid()))), g.mul(value)];
  });
  return transient(product, () => silu().value.mul(up));
}

/** softmax(q·kᵀ + mask)·v. The mask gets no gradient. */
export function attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor): Tensor {
  const shares = softmax(matmul(q, k, { transposeB: true }).add(mask));
  const mixed = matmul(shares, v);
  return withGradient(mixed, [q, k, v], (g) => {
    // Softmax's gradient needs Σ shares·(g·vᵀ) over the keys. That equals Σ g·mixed, a far shorter sum.
    const scores = shares.mul(matmul(g, v, { transposeB: true }).sub(g.mul(mixed).sum([-1], { keep: true })));
    return [matmul(scores, k), matmul(scores, q, { transposeA: true }), matmul(shares, g, { transposeA: true })];
  });
}

export function gelu(x: Tensor, approximate: 'none' | 'tanh'): Tensor {
  return new Tensor('Gelu', [x], x.shape, { approximate });
}

export function rmsNorm(x: Tensor, weight: Tensor, epsilon: number): Tensor {
  const normed = new Tensor('RMSNormalization', [x, weight], x.shape, { axis: -1, epsilon });
  return transient(normed, () => x.mul(inverseRms(x, epsilon)).mul(weight));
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
