import onnx from './onnx.js';

export default [onnx];
