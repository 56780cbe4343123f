// The Triton kernels against PyTorch, in Triton's interpreter; and that the PTX which ships is built from them.
import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { temporaryFolder } from '../support/golden.js';

const python = process.env.RECIPE_PYTHON;
const options = { skip: !python && 'set RECIPE_PYTHON to a Python that has test/oracle/requirements.txt', timeout: 600_000 };
const KERNELS = join(packageRoot, 'core/tensor/backend/kernels');
t.setTimeout(options.timeout);

t.test('outputs and gradients', { ...options }, async (t) => {
  const env = { ...process.env, TRITON_INTERPRET: '1', CUDA_VISIBLE_DEVICES: '' };
  const report = execFileSync(python, [join(KERNELS, 'attention.py'), 'check'], { env, encoding: 'utf8' });
  t.equal(report.match(/ within( \de-0[6-9]){4}$/gm).length, 4);
});

t.test('the PTX is current', { ...options }, async (t) => {
  const dir = temporaryFolder(t);
  copyFileSync(join(KERNELS, 'attention.py'), join(dir, 'attention.py'));
  execFileSync(python, [join(dir, 'attention.py'), 'build'], { stdio: 'ignore' });
  const [built, shipped] = [dir, KERNELS].map((folder) => gunzipSync(readFileSync(join(folder, 'attention.json.gz'))));
  t.ok(built.equals(shipped), 'if not, run `python core/tensor/backend/kernels/attention.py build`');
});
