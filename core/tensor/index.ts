export { gradients } from './autodiff.js';
export { attention, gelu, layerNorm, logSoftmax, rmsNorm, rotate, softmax, softplus, swiglu, topK } from './layers.js';
export { inChunks, mapped, recomputed } from './regions.js';
export {
  cast, concat, constant, input, matmul, maximum, minimum, scatterAdd, Tensor, where, withGradient, withRows, zeros, type Operand,
} from './tensor.js';
