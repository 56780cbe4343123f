// The graphs of published models, built without their weights.
import { join } from 'node:path';
import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import t from 'tap';
import { CHUNKS } from '#core/model/layers/memory-options.js';
import { Decoding } from '#core/model/policy/decoding.js';
import { ForwardBackward } from '#core/model/policy/forward-backward.js';
import { Network } from '#core/model/policy/network.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { Ort } from '#core/tensor/backend/c-api.js';
import { hostProvider } from '#core/tensor/backend/provider.js';
import { Session } from '#core/tensor/backend/session.js';
import { elementCount } from '#core/tensor/data.js';
import { toOnnx } from '#core/tensor/onnx.js';
import { editJson, policyParts, temporaryFolder } from '../support/golden.js';
import { planFor } from '../support/memory-plan.js';
import { recipe } from '../support/pocket-runs.js';
import { parametersOf, PUBLISHED, writeModelFiles } from '../support/published-models.js';

t.setTimeout(600_000);
const root = temporaryFolder(t);
const folder = (name) => writeModelFiles(join(root, name), PUBLISHED[name]);

/** The runtime infers every shape for itself, and refuses a graph that states another. */
async function check(model) {
  const config = { 'session.strict_shape_type_inference': '1' };
  new Session(Ort.load(), hostProvider(Ort.load(), 'cpu'), model, { threads: 1, config }).close();
}

t.test('each model has as many parameters as transformers gives it', async (t) => {
  for (const [name, count] of [
    ...[['Qwen3-VL-2B', 2_127_532_032], ['Qwen3-VL-4B', 4_437_815_808], ['Qwen2.5-VL-7B', 8_292_166_656]],
    ...[['Qwen3.5-2B', 2_213_241_664], ['Qwen3.5-4B', 4_539_265_536], ['Qwen3-30B-A3B', 30_532_122_624]],
  ]) {
    t.equal((await parametersOf(folder(name))).reduce((total, { shape }) => total + elementCount(shape), 0), count, name);
  }
});

t.test('Qwen3-VL-4B: the runtime agrees with the shapes of the graphs', { timeout: 300_000 }, async (t) => {
  const { architecture, objective, chat } = await policyParts(folder('Qwen3-VL-4B'));
  const network = new Network(architecture, new Parameters(), { device: 'cuda' }, { chunks: CHUNKS, recompute: true });
  const [scoring, decoding] = [new ForwardBackward(network, objective), new Decoding(network, chat)];
  const prompts = toOnnx(decoding.program.trace());
  await t.resolves(check(prompts), 'decoding');
  await t.resolves(check(toOnnx(scoring.backward.trace())), 'the gradient');

  const wrong = fromBinary(ModelProtoSchema, prompts);
  const { dim } = wrong.graph.input.find(({ name }) => name.endsWith('layers.0.self_attn.q_proj.weight')).type.value.value.shape;
  dim[0].value.value += 1n;
  await t.rejects(check(toBinary(ModelProtoSchema, wrong)), 'and would notice a wrong one');
});

for (const [name, gigabytes, ...overrides] of [['Qwen3.5-4B', 24], ['Qwen3-30B-A3B', 80, 'policy.quantization=int8']]) {
  t.test(`${name} is planned within ${gigabytes} GB, and the runtime agrees with its shapes`, { timeout: 300_000 }, async (t) => {
    const lengths = ['policy.max_total_sequence_length=8192', 'policy.generation.max_new_tokens=1024'];
    const gpu = { device: 'cuda', bfloat16: true, fusedAttention: true, host: 64e9, gpu: gigabytes * 1e9 };
    const { fits, text } = await planFor(folder(name), ['lora=standard', ...lengths, ...overrides], gpu, 'text');
    t.ok(fits, text);

    // Four layers have every kind.
    editJson(join(folder(name), 'config.json'), (config) => ((config.text_config ?? config).num_hidden_layers = 4));
    const { architecture, objective, chat } = await policyParts(join(root, name));
    const adapter = { rank: 16, alpha: 32, targetModules: ['in_proj_qkv', 'gate_proj', 'up_proj', 'down_proj'] };
    const network = new Network(architecture, new Parameters(adapter), { device: 'cuda' }, { chunks: CHUNKS, recompute: true });
    await t.resolves(check(new Decoding(network, chat).program.emit()), 'decoding');
    await t.resolves(check(new ForwardBackward(network, objective).backward.emit()), 'the gradient');
  });
}

t.test('a 7B model with 27,000 tokens of screenshots is planned within 24 GiB', { timeout: 300_000 }, async (t) => {
  const overrides = [
    ...['lora=standard', 'lora.target_modules=[q_proj,k_proj,v_proj,o_proj]', 'policy.quantization=int4', 'policy.precision=float16'],
    ...['policy.max_total_sequence_length=27000', 'policy.generation.max_new_tokens=1024'],
  ];
  const { fits, text } = await planFor(folder('Qwen2.5-VL-7B'), overrides, { device: 'cuda', host: 64e9, gpu: 24 * 2 ** 30 });
  t.ok(fits, text);
});

for (const [name, model, gpus, gigabytes, host] of [
  ['mobilegym-sim2real', 'Qwen3-VL-4B', 2, 96, 40],
  ['da-grpo', 'Qwen2.5-VL-7B', 4, 80, 64],
  ['dr-zero', 'Qwen2.5-3B', 8, 80, 64],
  ['nemo-gridsim', 'Qwen3-4B', 1, 48, 16],
  ['openadapt-grpo', 'Qwen2.5-VL-7B', 1, 48, 16],
]) {
  t.test(`${name} scale=paper fits ${gpus} × ${gigabytes} GB, says the doctor without its env`, { timeout: 300_000 }, async (t) => {
    const machine = [`backend.gpu_memory_gb=${gigabytes}`, `backend.memory_gb=${host}`];
    const { stdout } = await recipe('doctor', name, 'scale=paper', `policy.model_name='${folder(model)}'`, ...machine).catch((end) => end);
    const plans = [...stdout.matchAll(/^ +(\w+) +memory +(.*)/gm)];
    t.ok(plans.length > 0, stdout);
    for (const [, grade, text] of plans) t.equal(grade, 'ok', text);
    t.match((await recipe('compose', name, 'scale=paper')).stdout, new RegExp(`^  workers: ${gpus}$`, 'm'));
  });
}
