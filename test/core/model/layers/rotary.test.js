import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import t from 'tap';
import { rotary } from '#core/model/layers/rotary.js';
import { input } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';

t.test("positions enter no matrix product, since CUDA's round their factors to 11 bits", async (t) => {
  const turned = rotary(input('positions', ['tokens', 3]), [1, 0.1, 0.01], (index) => index)(input('x', ['tokens', 6]));
  const operators = fromBinary(ModelProtoSchema, toOnnx({ turned })).graph.node.map(({ opType }) => opType);
  t.ok(operators.includes('Cos'));
  t.strictSame(operators.filter((name) => /Gemm|MatMul/.test(name)), []);
});
