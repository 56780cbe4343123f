// Where a provider places each node of a policy's graphs, by the runtime's own log. An operator that it lacks goes to the CPU unannounced.
import { spawnSync } from 'node:child_process';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { allNodes, heavyNodes } from './emitted.js';

const program = fileURLToPath(import.meta.url);

/** The operators on floats that `device` leaves to the CPU in these models, fused ones too. `dir` is for its files. */
export function leftToCpu(device, models, dir) {
  const files = models.map((model, index) => {
    const heavy = new Set(heavyNodes(model).map(({ node }) => node));
    allNodes(model).forEach((node, at) => (node.name = `${heavy.has(node) ? 'heavy' : 'light'}${at}`));
    writeFileSync(join(dir, `${index}.onnx`), toBinary(ModelProtoSchema, model));
    return join(dir, `${index}.onnx`);
  });
  // The runtime drops lines when a pipe is full.
  const log = openSync(join(dir, 'log'), 'w');
  const env = { ...process.env, RECIPE_RUNTIME_LOG: '0' };
  const { status } = spawnSync(process.execPath, [program, device, ...files], { env, stdio: ['ignore', 'ignore', log] });
  closeSync(log);
  const text = readFileSync(join(dir, 'log'), 'utf8');
  const lists = text.split(/[Nn]ode(?:s|\(s\)) placed on /).slice(1);
  const onDevice = lists.filter((list) => !list.startsWith('[CPU'));
  if (status !== 0 || onDevice.length < models.length) throw new Error(`not every model was placed on ${device}:\n${text.slice(-1500)}`);
  const onCpu = lists
    .filter((list) => list.startsWith('[CPU'))
    .flatMap((list) => [...list.matchAll(/VerifyEachNode\S*\s+(\w+) \((.*)\)/g)]);
  return [...new Set(onCpu.filter(([, , name]) => !/^light\d+$/.test(name)).map(([, operator]) => operator))].sort();
}

/** Runs `npm run test:gpu`, and makes an assertion of each of its checks. */
export async function gpuSuite(t, device) {
  const args = [fileURLToPath(new URL('../gpu/index.js', import.meta.url)), '--device', device];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  for (const [, verdict, what] of stdout.matchAll(/^(ok|FAIL) +(.*)/gm)) t.equal(verdict, 'ok', what);
  t.match(stdout, /peak memory: [^]*\n[1-9]\d* passed, 0 failed\n$/, 'it ran to its end');
  t.equal(status, 0, 'its exit code', { stdout, stderr });
}

if (process.argv[1] === program) {
  const runtime = new Runtime({ device: process.argv[2], threads: 1 });
  for (const file of process.argv.slice(3)) await runtime.compile(readFileSync(file));
  process.exit();
}
