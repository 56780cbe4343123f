import t from 'tap';
import { openModel } from '#core/model/hub/open.js';
import { BackendLostError } from '#core/tensor/backend/backend.js';
import { chooseDevice } from '#core/tensor/backend/devices.js';
import { BackendProcess } from '#core/tensor/backend/process.js';
import { floats } from '#core/tensor/data.js';
import { input } from '#core/tensor/index.js';
import { toOnnx } from '#core/tensor/onnx.js';
import onnx from '#plugins/backend/onnx.js';

async function started(t, settings) {
  const backend = new BackendProcess({ device: 'cpu', threads: 1, workers: 1, timeout: 0, ...settings });
  t.teardown(() => backend.dispose());
  await backend.start();
  return backend;
}

const posix = { skip: process.platform === 'win32' && 'needs signals' };
const failureOf = (promise) => promise.then(() => undefined, (error) => error);

t.test('a process outlives the signals that its parent handles, and its death is a BackendLostError', posix, async (t) => {
  const backend = await started(t);
  await backend.put({ a: floats([1]) });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) backend.child.kill(signal);
  await backend.copy({ b: 'a' });
  t.notOk((await failureOf(backend.copy({ b: 'absent' }))) instanceof BackendLostError, 'a failed call is no loss');
  backend.child.kill('SIGKILL');
  t.type(await failureOf(backend.zero({})), BackendLostError);
  t.type(await failureOf(backend.zero({})), BackendLostError, 'and so is every later call');
});

t.test('a process that hangs is ended', posix, async (t) => {
  const backend = await started(t, { timeout: 1 });
  backend.child.kill('SIGSTOP');
  const error = await failureOf(backend.zero({}));
  t.type(error, BackendLostError);
  t.match(error.message, /no answer in 1 s\n.*backend\.timeout/);
  t.equal(backend.child.signalCode, 'SIGKILL');
});

t.test('running out of memory is an error that says how to need less', async (t) => {
  const backend = await started(t);
  const graph = await backend.compile(toOnnx({ y: input('x', [1]).expand([2 ** 24, 2 ** 24]) }));
  await t.rejects(backend.run([{ graph, feeds: { x: floats([1]) }, fetch: ['y'] }]), /\n {2}lower policy\.train_micro_batch_size/);
});

t.test('auto tries no GPU for a tiny model', async (t) => {
  const choice = (modelFiles) => chooseDevice('auto', onnx.create({ threads: 1, workers: 2 }, { modelFiles }).settings, ['webgpu']);
  t.match(await choice(await openModel('bundled:pocket-base')), { device: 'cpu', remark: /^so small a model/ });
  t.match(await choice({ config: { hidden_size: 576 } }), { remark: /not WebGPU/ });
});

t.test('a device that is absent is an error that says what it needs', async (t) => {
  const [device, message] = process.platform === 'darwin' ? ['dml', /\n {2}.*needs Windows/] : ['coreml', /\n {2}.*needs macOS/];
  await t.rejects(started(t, { device }), { exitCode: 2, message });
  await t.rejects(started(t, { device: 'webgpu', workers: 2 }), { exitCode: 2, message: /backend\.workers=1/ });
  await t.rejects(started(t, { device: 'cuda', workers: 64 }), {
    exitCode: 2,
    message: /is cuda, which does not work here.*(recipe install cuda|CUDA needs)/s,
  });
});
