// Gated DeltaNet (Yang et al., 2024). Each head has a matrix S that maps keys to values. With a log decay g ≤ 0 and a rate β:
//   S ← eᵍS;   S ← S + k·β(v − Sᵀk)ᵀ;   the output is Sᵀq.
import range from 'lodash/range.js';
import type { Tensor } from 'recipe-rl';
import {
  causalConvolution, constant, matmul, rmsNorm, softplus, swiglu, withGradient, type Mixer, type ModelSettings, type Recurrence,
} from 'recipe-rl/experimental';

type Inputs = [q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor];

/** A square matrix with 1 where `holds`, and 0 elsewhere. */
function mask(size: number, holds: (row: number, column: number) => boolean): Tensor {
  return constant(range(size * size).map((at) => Number(holds(Math.floor(at / size), at % size))), [size, size]);
}

/**
 * (I + L)⁻¹, where L is the part of x below the diagonal. The inverses of the diagonal blocks give those of blocks twice their size.
 * The series I − L + L² − … would take as few products, but its terms reach 1e17 when a chunk's keys are alike.
 */
function unitLowerInverse(x: Tensor): Tensor {
  const size = x.size(-1);
  const corners = (half: number): Tensor => x.mul(mask(size, (row, column) => row > column && Math.floor((row ^ column) / half) === 1));
  let inverse = mask(size, (row, column) => row === column).sub(corners(1));
  for (let half = 2; half < size; half *= 2) inverse = inverse.sub(matmul(matmul(inverse, corners(half)), inverse));
  return withGradient(inverse, [x], (g) => [
    matmul(matmul(inverse, g, { transposeA: true }), inverse, { transposeB: true }).mul(mask(size, (row, column) => row > column).neg()),
  ]);
}

/** Each of the `keyHeads` serves consecutive value heads. */
function deltaRule(keyHeads: number, heads: number, keySize: number, valueSize: number): Recurrence {
  /** [sequences, tokens, heads × size] → [sequences, heads, tokens, size] */
  const byHead = (x: Tensor, at: number): Tensor => {
    const [sequences, tokens, given] = [x.shape[0]!, x.size(1), at < 2 ? keyHeads : heads];
    const size = x.size(2) / given;
    const apart = tokens === 1 ? x : x.reshape([sequences, tokens, given, size]).transpose([0, 2, 1, 3]);
    const repeated = apart.reshape([sequences, given, 1, -1]).expand([sequences, given, heads / given, tokens * size]);
    return repeated.reshape([sequences, heads, tokens, size]);
  };
  return {
    state: [heads, keySize, valueSize],

    step: (states, inputs) => {
      const [q, k, v, g, beta] = inputs.map((x, at) => byHead(x.reshape([x.shape[0]!, 1, -1]), at)) as Inputs;
      const decayed = states.mul(g.exp());
      const next = decayed.add(k.reshape([-1, heads, keySize, 1]).mul(v.sub(matmul(k, decayed)).mul(beta)));
      return { states: next, output: matmul(q, next).reshape([-1, heads * valueSize]) };
    },

    // What a chunk's tokens write is U − W·S, for the state S before it. Only that product needs the loop.
    chunked: (inputs, scan) => {
      const [q, k, v, g, beta] = inputs.map(byHead) as Inputs;
      const [chunks, size] = [g.shape[0]!, g.size(2)];
      const causal = mask(size, (row, column) => row >= column);
      const across = (x: Tensor): Tensor => x.reshape([chunks, heads, 1, size]);
      // The decay from the chunk's start to token i, and from token j to i. Differences of running sums would lose digits to cancellation.
      const upTo = across(g).mul(causal);
      const total = upTo.sum([-1], { keep: true }).exp();
      const decay = matmul(upTo.reshape([-1, size]), mask(size, (row, column) => row > column)).reshape(upTo.shape).exp().mul(causal);
      const [toEnd, whole] = [decay.slice(2, size - 1, 1).reshape(g.shape), total.slice(2, size - 1, 1)];

      const rates = unitLowerInverse(matmul(k, k, { transposeB: true }).mul(decay).mul(beta)).mul(across(beta));
      const [u, w] = [matmul(rates, v), matmul(rates.mul(across(total)), k)];
      const states = scan([u, w, k.mul(toEnd), whole], (state, ownU, ownW, keys, kept) =>
        state.mul(kept).add(matmul(keys, ownU.sub(matmul(ownW, state)), { transposeA: true })),
      );
      const within = matmul(matmul(q, k, { transposeB: true }).mul(decay), u.sub(matmul(w, states)));
      return matmul(q, states).mul(total).add(within).transpose([0, 2, 1, 3]).reshape([chunks, size, -1]);
    },
  };
}

export function gatedDeltaNet(settings: ModelSettings): Mixer {
  const [keyHeads, heads] = [settings.get('linear_num_key_heads', 16), settings.get('linear_num_value_heads', 32)];
  const [keySize, valueSize] = [settings.get('linear_key_head_dim', 128), settings.get('linear_value_head_dim', 128)];
  const [taps, epsilon] = [settings.get('linear_conv_kernel_dim', 4), settings.get('rms_norm_eps', 1e-6)];
  if (heads % keyHeads !== 0) settings.unsupported('linear_num_value_heads');
  const [keys, values] = [keyHeads * keySize, heads * valueSize];
  const rule = deltaRule(keyHeads, heads, keySize, valueSize);
  /** Each head over √(Σx² + 1e-6), times `length`. */
  const normalised = (x: Tensor, length: number): Tensor =>
    rmsNorm(x.reshape([-1, keySize]), constant(range(keySize).fill(length / Math.sqrt(keySize))), 1e-6 / keySize).reshape(x.shape);

  return (weights, layer, x, batch) => {
    const name = `${layer}.linear_attn`;
    const projected = weights.linear(`${name}.in_proj_qkv`, x, 2 * keys + values);
    const kernel = weights.get(`${name}.conv1d.weight`, [2 * keys + values, 1, taps], 'normal');
    const convolved = causalConvolution(batch, `${name}.conv1d`, projected, kernel);
    const qkv = swiglu(convolved, constant(1));
    const [q, k] = [normalised(qkv.slice(1, 0, keys), 1 / Math.sqrt(keySize)), normalised(qkv.slice(1, keys, keys), 1)];

    const perHead = (part: string): Tensor => weights.linear(`${name}.in_proj_${part}`, x, heads, { exact: true });
    const speed = weights.get(`${name}.A_log`, [heads], (random) => Math.log(0.01 + 15.99 * random.next())).exp();
    const g = softplus(perHead('a').add(weights.get(`${name}.dt_bias`, [heads], 'ones'))).mul(speed.neg());
    const mixed = batch.recur(name, rule, [q, k, qkv.slice(1, 2 * keys, values), g, perHead('b').sigmoid()]);

    const normed = rmsNorm(mixed.reshape([-1, valueSize]), weights.get(`${name}.norm.weight`, [valueSize], 'ones'), epsilon);
    const gated = swiglu(weights.linear(`${name}.in_proj_z`, x, values), normed.reshape(mixed.shape));
    return weights.linear(`${name}.out_proj`, gated, x.size(1));
  };
}
