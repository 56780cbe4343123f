export { gradients } from './autodiff.js';
export { attention, gelu, layerNorm, logSoftmax, rmsNorm, rotate, softmax, swiglu } from './layers.js';
export { inChunks, mapped, recomputed } from './regions.js';
export {
  cast, concat, constant, input, matmul, maximum, minimum, scatterAdd, Tensor, where, withRows, zeros, type Operand,
} from './tensor.js';
