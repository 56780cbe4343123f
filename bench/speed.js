// recipe against TRL, transformers and llama.cpp on this machine. docs/internals/performance.md has the method.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { tsc } from '../scripts/programs.js';
import { BenchError, figure, machine, wholeNumber } from './measure.js';
import { HEADING, isMet, printLine, ratioOf } from './speed/table.js';

const NAMES = [
  'agent_step', 'plain_step', 'multi_turn', 'vision_step', 'long_episode', 'decode', 'decode_8bit', 'overlap',
  'env_step', 'start_up', 'scaling',
];

const options = new Command('npm run bench --')
  .addOption(new Option('--rows <name...>', 'the rows to measure; memory comes with the first three').choices(NAMES).default(NAMES))
  .option('--rounds <n>', 'turns of each side', wholeNumber, 3)
  .option('--threads <n>', "each side's threads", wholeNumber, availableParallelism())
  .option('--shrink <n>', 'divides every length, to try the benchmark out', wholeNumber, 1)
  .option('--json', 'ends with an object from row to ratio')
  .option('--no-build', 'use dist/ as it is')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

async function measure(scratch) {
  // These import what the build makes.
  const parts = await Promise.all(['contender', 'peak', 'peers', 'rows', 'sides', 'work'].map((name) => import(`./speed/${name}.js`)));
  const { Contender, peakFlops, pythonWithPeers, ROWS, Sides, Work } = Object.assign({}, ...parts);
  try {
    const sides = new Sides(scratch, pythonWithPeers(), options.threads);
    const work = await Work.create(scratch, options.shrink);
    const described = machine();
    const calibration = await sides.ask(work.job('calibrate'));
    const peaks = [calibration.peakFlops, await peakFlops(options.threads)];
    const slowdown = (part) => figure(calibration.types.bfloat16[part] / calibration.types.float32[part]);
    console.log(`${described}; ${calibration.versions}; ${options.threads} threads, ${options.rounds} rounds`);
    console.log(`Matrix-multiply peak: ${figure(peaks[0] / 1e9)} GFLOP/s in PyTorch, ${figure(peaks[1] / 1e9)} in ONNX Runtime.`);
    console.log(`In PyTorch, bfloat16 takes ${slowdown('training')} times float32's time to train, and ${slowdown('decoding')} to decode.`);
    if (options.shrink > 1) console.log(`Every length is divided by ${options.shrink}, so these are not the benchmark's figures.`);

    console.log(`\n${HEADING}`);
    const bench = { sides, work, calibration, rounds: options.rounds, peakFlops: Math.max(...peaks) };
    const lines = [];
    for (const name of options.rows) {
      console.error(`measuring ${name}`);
      // A row that fails must not cost the others.
      const found = await ROWS[name](bench).catch((error) => {
        console.error(`${name} failed.`, error instanceof BenchError ? error.message : error);
        process.exitCode = 2;
        return [];
      });
      await Contender.stopAll();
      found.forEach(printLine);
      lines.push(...found);
    }
    return lines;
  } finally {
    await Contender.stopAll();
  }
}

const scratch = mkdtempSync(join(tmpdir(), 'recipe-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
try {
  if (options.build && !tsc()) throw new BenchError('The build failed.');
  const lines = await measure(scratch);
  console.log(['', ...lines.flatMap(({ note }) => note ?? [])].join('\n'));
  if (!lines.every(isMet)) process.exitCode ??= 1;
  const worst = {};
  for (const line of lines.filter(({ atLeast, aside }) => atLeast && !aside)) {
    worst[line.row] = Math.min(worst[line.row] ?? Infinity, Number(figure(ratioOf(line))));
  }
  if (options.json) console.log(JSON.stringify(worst));
} catch (error) {
  console.error(error instanceof BenchError ? error.message : error);
  process.exitCode = 2;
}
