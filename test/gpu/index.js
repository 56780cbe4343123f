// `npm run test:gpu`: the checks and timings for a machine with a GPU. It needs no download, no test library and no compiler.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { chooseDevice } from '#core/tensor/backend/devices.js';
import { BackendProcess } from '#core/tensor/backend/process.js';
import { useSwiftShader } from '../support/swiftshader.js';
import { checkAgreement } from './agreement.js';
import { paperStep } from './paper-step.js';
import { useStandIn } from './stand-in.js';
import { timeBesidePyTorch } from './timing.js';
import { checkTraffic } from './traffic.js';

const PARTS = { agreement: checkAgreement, traffic: checkTraffic, timing: timeBesidePyTorch, paper: paperStep };
const USAGE = `npm run test:gpu -- [--device cuda|webgpu|stand-in|swiftshader] [--parts ${Object.keys(PARTS)}] [--turns 2]`;
const options = { device: { type: 'string' }, parts: { type: 'string' }, turns: { type: 'string', default: '2' } };
const { values: flags } = parseArgs({ options });

function refuse(reason) {
  console.error(`${reason}\n${USAGE}`);
  process.exit(2);
}

const root = mkdtempSync(join(tmpdir(), 'recipe-gpu-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));
let folders = 0;
function folder() {
  mkdirSync(join(root, String(++folders)));
  return join(root, String(folders));
}

const parts = flags.parts?.split(',') ?? Object.keys(PARTS);
const named = { 'cuda': 'cuda', 'webgpu': 'webgpu', 'stand-in': 'cuda', 'swiftshader': 'webgpu', 'auto': 'auto' }[flags.device ?? 'auto'];
if (!named || parts.some((part) => !Object.hasOwn(PARTS, part)) || !/^[1-9]\d*$/.test(flags.turns))
  refuse('an option has an unknown value');
if (flags.device === 'stand-in') await useStandIn(folder());
const noSwiftShader = flags.device === 'swiftshader' && useSwiftShader();
if (noSwiftShader) refuse(`--device swiftshader ${noSwiftShader}`);
const { device, bfloat16, fusedAttention, replays, fault, remark } = await chooseDevice(named, { threads: 0, workers: 1 });
if (fault || device === 'cpu') refuse(fault ?? `no GPU was found${remark ? ` (${remark})` : ''}; stand-in and swiftshader need none`);

const tally = { passed: 0, failed: 0 };
const machine = {
  device,
  fusedAttention,
  folder,
  turns: Number(flags.turns),
  /** Its kernels compute nothing. */
  isStandIn: flags.device === 'stand-in',
  /** It is far too slow for a real model, and has no float16. */
  isSoftware: flags.device === 'swiftshader',
  halves: flags.device === 'swiftshader' ? [] : [...(bfloat16 ? ['bfloat16'] : []), 'float16'],
  check(holds, what) {
    tally[holds ? 'passed' : 'failed']++;
    console.log(`${holds ? 'ok  ' : 'FAIL'} ${what}`);
  },
  async withBackend(work) {
    const backend = new BackendProcess({ device, threads: 0, workers: 1, timeout: 0 });
    await backend.start();
    return work(backend).finally(() => backend.dispose());
  },
  /** A failure is counted, and the rest goes on: time on a GPU is scarce. */
  attempt: (what, work) => work().catch((error) => machine.check(false, `${what}: ${error.stack}`)),
};

if (machine.isStandIn) console.log('The stand-in computes nothing: no value is compared, and its times are only those of the host.');
if (bfloat16) machine.check(fusedAttention, `fused attention gives the stock operators' results${remark ? ` (${remark})` : ''}`);
if (device === 'cuda') machine.check(replays, 'a replayed step gives what a plain one does');
for (const part of parts) {
  console.log(`\n# ${part}`);
  await machine.attempt(part, () => PARTS[part](machine));
}
console.log(`\n${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed > 0 ? 1 : 0;
