import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { canHaveCuda, cudaFolder, installCuda } from '#core/tensor/backend/libraries.js';
import { temporaryFolder } from '../../../support/golden.js';

const { version } = createRequire(import.meta.url)('onnxruntime-node/package.json');

t.test('the runtime keeps no device id or events in the home folder', async (t) => {
  const home = temporaryFolder(t);
  const program = `
    import { Runtime } from '#core/tensor/backend/runtime.js';
    import { input } from '#core/tensor/index.js';
    import { toOnnx } from '#core/tensor/onnx.js';
    await new Runtime({ threads: 1 }).compile(toOnnx({ y: input('x', []).neg() }));`;
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home };
  execFileSync(process.execPath, ['--input-type=module', '--eval', program], { cwd: packageRoot, env });
  t.strictSame(readdirSync(home, { recursive: true }), []);
});

t.test('the CUDA provider is that of the runtime’s version, and other bytes are refused', { skip: !canHaveCuda() }, async (t) => {
  process.env.RECIPE_CACHE = temporaryFolder(t);
  const page = `<a href="/onnxruntime_gpu-${version}-cp311-cp311-manylinux_2_28_x86_64.whl">`;
  const server = createServer(({ url }, response) => response.end(url.endsWith('.whl') ? 'other bytes' : page));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.teardown(() => server.close());
  await t.rejects(installCuda(`http://127.0.0.1:${server.address().port}`), /checksum is wrong/);
  t.notOk(existsSync(cudaFolder()));
});
