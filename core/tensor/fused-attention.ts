// Attention as one operator, which never stores its scores. Only CUDA has it, in bfloat16: see core/tensor/backend/kernels/attention.py.
import type { DataType } from './data.js';
import type { Shape } from './shape.js';
import { cast, Tensor, withGradient, type KernelOp } from './tensor.js';

export const canFuseAttention = (headSize: number): boolean => headSize <= 128 && headSize % 8 === 0;

function kernel(op: KernelOp, inputs: readonly Tensor[], outputs: readonly (readonly [Shape, DataType])[]): Tensor[] {
  const node = new Tensor(op, inputs, [], { outputs: outputs.length });
  return outputs.map(([shape, dtype], index) => new Tensor('Result', [node], shape, { index }, dtype));
}

/**
 * softmax(q·kᵀ / √size)·v, as float32. q: [tokens, heads × size]. k, v: [rows, key heads × size].
 * `tables` are `BlockAttention`'s counts, keys, from and to, and a column as long as a block.
 * The gradient also reads `ranges`, and needs a row of k for each token.
 */
export function fusedAttention(q: Tensor, k: Tensor, v: Tensor, size: number, tables: readonly Tensor[], ranges: Tensor): Tensor {
  // The keys' shape tells the kernel the size. Results have the shapes of their neighbours, whose buffers the runtime can then reuse.
  const inputs = [cast(q, 'bfloat16'), cast(k, 'bfloat16').reshape([-1, k.size(1) / size, size]), cast(v, 'bfloat16'), ...tables];
  const perHead = [q.shape[0]!, q.size(1) / size];
  const [mixed, logSums] = kernel('FusedAttention', inputs, [[q.shape, 'bfloat16'], [perHead, 'float32']]) as [Tensor, Tensor];
  return withGradient(mixed.toFloat(), [q, k, v], (g) => {
    const outputs = [q.shape, k.shape, v.shape, perHead].map((shape) => [shape, 'float32'] as const);
    return kernel('FusedAttentionGradient', [...inputs, mixed, logSums, cast(g, 'bfloat16'), ranges], outputs).slice(0, 3);
  });
}
