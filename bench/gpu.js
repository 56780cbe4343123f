// A GRPO step on a GPU against transformers and PEFT, at published models' sizes. The weights are random, so nothing is downloaded.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import times from 'lodash/times.js';
import { Random } from '#core/base/random.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { PUBLISHED, writeModelFiles, writeRandomWeights } from '../test/support/published-models.js';
import { BenchError, machine, wholeNumber } from './measure.js';
import { Contender } from './speed/contender.js';
import { againstReplay } from './speed/replay.js';
import { Sides } from './speed/sides.js';
import { HEADING, isMet, printLine } from './speed/table.js';
import { LORA, SIZES } from './speed/work.js';

/** The micro-batches are meant for 80 GB, without recomputation. */
const ROWS = {
  agent_step: { model: 'Qwen2.5-3B', atLeast: 4, size: { ...SIZES.agent_step, microBatch: { recipe: 32, peer: 16 } } },
  vision_step: {
    model: 'Qwen3-VL-4B',
    atLeast: 1.3,
    size: { ...SIZES.vision_step, newTokens: 32, longest: 3072, microBatch: { recipe: 8, peer: 2 } },
  },
};

const options = new Command('npm run bench:gpu --')
  .addOption(new Option('--rows <name...>', 'the rows to measure').choices(Object.keys(ROWS)).default(Object.keys(ROWS)))
  .option('--rounds <n>', 'timed steps of each side, after one that is not timed', wholeNumber, 3)
  .option('--toy', 'tries the benchmark out on the CPU, with models of two narrow layers')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

function toyOf(published) {
  const model = structuredClone(published);
  const text = model.config.text_config ?? model.config;
  Object.assign(text, { hidden_size: 32, intermediate_size: 64, num_hidden_layers: 2, num_attention_heads: 2, num_key_value_heads: 1 });
  if (!model.images) return model;
  const tower = { depth: 2, hidden_size: 16, intermediate_size: 32, num_heads: 1, deepstack_visual_indexes: [0], out_hidden_size: 32 };
  Object.assign(model.config.vision_config, tower);
  model.images.size = { shortest_edge: 1024, longest_edge: 8192 };
  return model;
}

async function measure(sides, row) {
  const { model: name, atLeast, size } = ROWS[row];
  const model = writeModelFiles(join(sides.scratch, row), options.toy ? toyOf(PUBLISHED[name]) : PUBLISHED[name]);
  await writeRandomWeights(model);
  // A digit is a token.
  const digits = (random) => ({ text: times(options.toy ? 8 : size.promptTokens, () => random.int(10)).join('') });
  const prompts = times(size.prompts, (at) => digits(new Random('prompt', at)));
  const where = options.toy ? { dtype: 'float32', device: 'cpu', newTokens: 2 } : { dtype: 'bfloat16', device: 'cuda' };
  const job = { kind: 'step', longest: 640, ...size, ...where, model, lora: LORA, prompts };
  const line = await againstReplay(sides, job, { rounds: options.rounds, warmUp: true });
  return { ...line, row, atLeast, what: `${options.toy ? 'a toy' : `${name}'s size`}: transformers + PEFT, ${job.dtype}` };
}

const scratch = mkdtempSync(join(tmpdir(), 'recipe-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const sides = new Sides(scratch, interpreter(null), availableParallelism());
const notes = [];
console.log(`${machine()}\n\n${HEADING}`);
for (const row of options.rows) {
  try {
    const line = await measure(sides, row);
    printLine(line);
    notes.push(`${row}: ${line.note}`);
    if (!isMet(line)) process.exitCode ??= 1;
  } catch (error) {
    console.error(`${row} failed.`, error instanceof BenchError ? error.message : error);
    process.exitCode = 2;
  }
  await Contender.stopAll();
}
console.log(['', ...notes].join('\n'));
