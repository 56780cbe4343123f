// An operator that a provider lacks runs on the CPU without a word. test/slow/webgpu.test.js asks WebGPU itself.
import { createRequire } from 'node:module';
import t from 'tap';
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { rotary } from '#core/model/rotary.js';
import { input, Tensor } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';
import { emittedModels, heavyNodes, POLICIES } from '../../support/emitted.js';
import { goldenPath, readJson } from '../../support/golden.js';

const { version, opsets, kernels } = readJson(goldenPath('cuda-kernels.json'));

/** The table leaves out the types of inputs that can have only one: those of sizes, axes and conditions. */
function lacking(model) {
  const fits = ({ node, types }) =>
    kernels[node.opType]?.some((listed) => types.every((type) => ['INT64', 'BOOL', ...listed.split(' ')].includes(type)));
  return [...new Set(heavyNodes(model).filter((one) => !fits(one)).map(({ node, types }) => `${node.opType} of ${types}`))];
}

t.test('the table is that of the installed runtime; test/oracle/cuda_kernels.py writes it', async (t) => {
  t.equal(version, createRequire(import.meta.url)('onnxruntime-node/package.json').version);
  const model = fromBinary(ModelProtoSchema, toOnnx({ y: new Tensor('Det', [input('x', [2, 2]).exp()], []) }));
  t.strictSame(Object.fromEntries(model.opsetImport.map(({ domain, version }) => [domain, Number(version)])), opsets);
  t.strictSame(lacking(model), ['Det of FLOAT'], 'and an operator that it lacks is noticed');
});

t.test("positions enter no matrix product, since CUDA's round their factors to 11 bits", async (t) => {
  const turned = rotary(input('positions', ['tokens', 3]), [1, 0.1, 0.01], (index) => index)(input('x', ['tokens', 6]));
  const operators = fromBinary(ModelProtoSchema, toOnnx({ turned })).graph.node.map(({ opType }) => opType);
  t.ok(operators.includes('Cos'));
  t.strictSame(operators.filter((name) => /Gemm|MatMul/.test(name)), []);
});

for (const [label, name, parts] of POLICIES) {
  t.test(`${label}: every heavy operator has a CUDA kernel for its type`, async (t) => {
    const models = await emittedModels(name, parts);
    t.strictSame(models.map(lacking), [[], [], [], []]);
  });
}
