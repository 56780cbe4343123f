// The GPU path, on a software GPU.
import t from 'tap';
import { chooseDevice } from '#core/tensor/backend/devices.js';
import { emittedModels, POLICIES } from '../support/emitted.js';
import { temporaryFolder } from '../support/golden.js';
import { gpuSuite, leftToCpu } from '../support/placement.js';
import { useSwiftShader } from '../support/swiftshader.js';

const skip = useSwiftShader();
t.setTimeout(900_000);

/** The first two only steer their bodies. Sines and cosines are the rotary tables, a few numbers a token for all layers. */
const LIGHT = ['If', 'Scan', 'Sin', 'Cos'];

t.test('every heavy operator has a WebGPU kernel for its type', { skip, timeout: 300_000 }, async (t) => {
  const models = [];
  for (const [, name, parts] of POLICIES) models.push(...(await emittedModels(name, parts)));
  const left = leftToCpu('webgpu', models, temporaryFolder(t));
  t.strictSame(left.filter((operator) => !LIGHT.includes(operator)), []);
  t.ok(left.length > 0, 'and those that have none are noticed');
});

t.test('npm run test:gpu', { skip, timeout: 900_000 }, (t) => gpuSuite(t, 'swiftshader'));

t.test('auto passes over a software adapter, and says so', { skip }, async (t) => {
  t.match(await chooseDevice('auto', { threads: 1, workers: 1 }, ['webgpu']), { device: 'cpu', remark: /not WebGPU: .*software adapter/ });
});
