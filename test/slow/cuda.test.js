// ONNX Runtime's real CUDA provider, on a stand-in for NVIDIA's libraries that computes nothing. No number is checked here.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { run } from 'recipe-rl';
import t from 'tap';
import { BackendProcess } from '#core/tensor/backend/process.js';
import { packageRoot } from '#core/base/paths.js';
import { input, Tensor } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';
import { cannotStandIn as skip, standInCounts, useStandIn } from '../gpu/stand-in.js';
import { counterPlugins, readJsonLines, transcript, writeCounterRecipe } from '../support/counter-recipe.js';
import { BFLOAT16_POLICIES, emittedModels, POLICIES } from '../support/emitted.js';
import { goldenPath, greedy, openPolicy, readTensors, requestsFor, temporaryFolder } from '../support/golden.js';
import { gpuSuite, leftToCpu } from '../support/placement.js';

t.setTimeout(900_000);
const options = { skip, timeout: 900_000 };
const COMMAND = join(packageRoot, 'dist/bin/recipe.js');
const install = () => spawnSync(process.execPath, [COMMAND, 'install', 'cuda'], { encoding: 'utf8' });

t.test('one command installs the provider, and says what else is missing', { ...options }, async (t) => {
  const { status, stdout } = install();
  t.equal(status, 0);
  t.ok(existsSync(join(/is in (.*)/.exec(stdout)[1], 'libonnxruntime_providers_cuda.so')));
  if (!existsSync('/dev/nvidiactl')) t.match(stdout, /are missing:\n +libcuda\.so\.1 \(NVIDIA's driver/);
  await useStandIn(temporaryFolder(t.parent));
  t.match(install().stdout, /\nCUDA works\.\n$/);
});

t.test('no node on floats is left to the CPU', { ...options }, async (t) => {
  const models = [];
  for (const [, name, parts] of [...POLICIES, ...BFLOAT16_POLICIES]) models.push(...(await emittedModels(name, parts)));
  t.strictSame(leftToCpu('cuda', models, temporaryFolder(t)), []);
  const odd = fromBinary(ModelProtoSchema, toOnnx({ y: new Tensor('Det', [input('x', [2, 2]).exp()], []) }));
  t.strictSame(leftToCpu('cuda', [odd], temporaryFolder(t)), ['Det'], 'one that is, is noticed');
});

t.test('a run takes bfloat16 unasked, on two GPUs, and saves float32', { ...options }, async (t) => {
  const [dir, progress] = [temporaryFolder(t), transcript()];
  const file = writeCounterRecipe(dir, { backend: { device: 'cuda', workers: 2 }, grpo: { val_at_start: false, val_at_end: false } });
  await run(file, [`run.dir='${join(dir, 'run')}'`], { plugins: counterPlugins(), progress });
  t.match(progress.text, /, in bfloat16[^]* on CUDA, 2 workers/);
  const weights = readTensors(join(dir, 'run/checkpoints/step-2/model.safetensors'));
  const bytes = [...weights.values()].reduce((total, { data }) => total + data.byteLength, 0);
  const [, step] = readJsonLines(dir, 'run', 'metrics.jsonl');
  t.ok(Math.abs(step.bytes_from_device / (1.5 * bytes) - 1) < 0.1, 'a gradient in float32 and a weight in bfloat16 leave a GPU once');
});

t.test('a decoding step is replayed', { ...options }, async (t) => {
  const backend = new BackendProcess({ device: 'cuda', threads: 0, workers: 1, timeout: 0 });
  await backend.start();
  t.teardown(() => backend.dispose());
  const policy = await openPolicy(goldenPath('llama3'), { backend });
  policy.chat.endTokens.clear();
  const launches = async (tokens) => {
    const before = standInCounts().launches;
    await policy.generate(requestsFor([{ tokens: [7, 8, 9], images: [] }]), greedy(tokens));
    return standInCounts().launches - before;
  };
  const [plain, replayed] = [(await launches(3)) - (await launches(2)), (await launches(9)) - (await launches(8))];
  t.ok(replayed > 0 && replayed < plain / 2, `${replayed} launches, against ${plain} in a chunk too short to record`);
});

t.test('npm run test:gpu', { ...options }, (t) => gpuSuite(t, 'stand-in'));
