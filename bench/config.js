// `recipe compose` against an @hydra.main program, on verl's config tree. docs/internals/performance.md has the method.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Command, InvalidArgumentError } from 'commander';
import { root, tsc } from '../scripts/programs.js';
import { BenchError, inTurns, machine, median, outputOf, report } from './measure.js';

const VERL = resolve(root, process.env.RECIPE_CONFORMANCE ?? '../shared/conformance', 'real/verl');
const PRIMARY = 'ppo_trainer';
const POINTS = 1000;
const COPIES = Array.from({ length: 10 }, (_, index) => `copy${index}`);

/** Like those of a GRPO launch script. */
const OVERRIDES = [
  'algorithm.adv_estimator=grpo',
  'data.train_batch_size=1024',
  'data.max_response_length=1024',
  'actor_rollout_ref.model.path=Qwen/Qwen2.5-7B-Instruct',
  'actor_rollout_ref.actor.use_kl_loss=True',
  'actor_rollout_ref.rollout.name=vllm',
  'trainer.logger=["console"]',
];

function wholeNumber(accepts, wanted) {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && accepts(Number(text))) return Number(text);
    throw new InvalidArgumentError(`It must be ${wanted}.`);
  };
}

const rounds = wholeNumber(() => true, 'a whole number from 1');
const points = wholeNumber((count) => count % 10 === 0 && count <= POINTS, `a multiple of 10, up to ${POINTS}`);
const options = new Command('npm run bench:config --')
  .option('--rounds <n>', 'rounds of the single configs', rounds, 11)
  .option('--sweep-rounds <n>', 'rounds of the sweep', rounds, 3)
  .option('--hydra-points <n>', `how many of the sweep's points Hydra runs; ${POINTS} is all`, points, 50)
  .option('--no-build', 'use dist/ as it is')
  .parse()
  .opts();

// The programs run in another folder.
const givenPython = process.env.RECIPE_PYTHON ?? 'python3';
const python = basename(givenPython) === givenPython ? givenPython : resolve(givenPython);
const scratch = mkdtempSync(join(tmpdir(), 'recipe-bench-'));

function recipe(folder, args) {
  const command = [join(root, 'dist/bin/recipe.js'), 'compose', join(folder, `${PRIMARY}.yaml`), '--json'];
  return outputOf(process.execPath, [...command, ...args], { cwd: scratch });
}

function hydra(args) {
  return outputOf(python, [join(root, 'bench/hydra_main.py'), '--config-path', VERL, '--config-name', PRIMARY, ...args], { cwd: scratch });
}

/** Hydra's launcher prints its own lines between the configs. */
function hydraConfigs(output) {
  const lines = String(output).split('\n');
  return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
}

function assertSame(found, expected, what) {
  if (!isDeepStrictEqual(found, expected)) throw new BenchError(`${what} is not what Hydra prints, so no time is reported.`);
}

/** A shorter sweep is the start of a longer one, since the first key varies slowest. */
function sweepOf(count) {
  const axes = ['actor_rollout_ref.rollout.n=4,8', 'actor_rollout_ref.actor.optim.lr=1e-6,2e-6,5e-6,1e-5,2e-5'];
  return ['--multirun', ...OVERRIDES, `data.seed=range(${count / 10})`, ...axes];
}

/** Each copy has its own files, and its interpolations read its own keys, so no copy can reuse another's work. */
function writeTenfold(folder) {
  for (const file of readdirSync(VERL, { recursive: true }).filter((name) => name.endsWith('.yaml'))) {
    const text = readFileSync(join(VERL, file), 'utf8');
    for (const copy of COPIES) {
      mkdirSync(dirname(join(folder, copy, file)), { recursive: true });
      writeFileSync(join(folder, copy, file), text.replace(/\$\{(oc\.select:\s*)?(?=\w[\w.]*[,}])/g, `$&${copy}.`));
    }
  }
  writeFileSync(join(folder, `${PRIMARY}.yaml`), `defaults: [${COPIES.map((copy) => `${copy}/${PRIMARY}`).join(', ')}]\n`);
  return COPIES.flatMap((copy) => OVERRIDES.map((override) => `${copy}.${override}`));
}

function timeProcess(expected) {
  const contenders = { hydra: () => hydra(OVERRIDES), recipe: () => recipe(VERL, OVERRIDES) };
  const check = (results) => assertSame([JSON.parse(results.recipe), JSON.parse(results.hydra)], [expected, expected], 'The config');
  const times = inTurns(contenders, options.rounds, check);
  return { name: 'whole process: Hydra, recipe', a: times.hydra, b: times.recipe, atLeast: 3 };
}

/** Hydra's start-up is taken off its time, since fewer points would share it. Ours stays in. */
function timeSweep(startUp) {
  const count = options.hydraPoints;
  const contenders = { hydra: () => hydra(sweepOf(count)), recipe: () => recipe(VERL, sweepOf(POINTS)) };
  const times = inTurns(contenders, options.sweepRounds, (results) => {
    const configs = JSON.parse(results.recipe);
    assertSame(configs.length, POINTS, 'The number of points');
    assertSame(configs.slice(0, count), hydraConfigs(results.hydra), 'The sweep');
  });
  return {
    name: `a point of the sweep: Hydra (${count === POINTS ? 'all' : 'the first'} ${count}), recipe (all ${POINTS})`,
    a: times.hydra.map((time) => (time - startUp) / (count - 1)),
    b: times.recipe.map((time) => time / POINTS),
    atLeast: 100,
  };
}

/** Node's start-up would hide faster than linear growth, so the engine is also timed alone. */
async function timeGrowth(expected) {
  const { compose } = await import('recipe-rl/config');
  const folder = join(scratch, 'tenfold');
  const overrides = writeTenfold(folder);
  const copies = Object.fromEntries(COPIES.map((copy) => [copy, expected]));
  const check = ({ one, ten }) => assertSame([JSON.parse(one), JSON.parse(ten)], [expected, copies], 'A copy in the tenfold config');
  const whole = inTurns({ ten: () => recipe(folder, overrides), one: () => recipe(VERL, OVERRIDES) }, options.rounds, check);
  const print = (from, args) => compose(join(from, `${PRIMARY}.yaml`), args).format('json');
  // Both turns do the same work: a short one would mostly escape the garbage collector and the scheduler.
  const inProcess = { ten: () => print(folder, overrides), one: () => COPIES.map(() => print(VERL, OVERRIDES)).at(-1) };
  inTurns(inProcess, 5, check);
  const warm = inTurns(inProcess, options.rounds, check);
  return [
    { name: 'whole process: ten times the size, once', a: whole.ten, b: whole.one, atMost: 12 },
    { name: 'the engine alone, warm: ten times the size, once', a: warm.ten, b: warm.one.map((time) => time / COPIES.length), atMost: 12 },
  ];
}

function hydraVersions() {
  const script = 'import hydra, omegaconf, sys; print(sys.version.split()[0], hydra.__version__, omegaconf.__version__)';
  try {
    const [own, hydraCore, omegaconf] = String(outputOf(python, ['-c', script])).trim().split(' ');
    return `Python ${own}, Hydra ${hydraCore}, OmegaConf ${omegaconf}`;
  } catch {
    throw new BenchError(`${python} cannot import hydra. Set RECIPE_PYTHON to a Python that has hydra-core.`);
  }
}

try {
  if (!existsSync(VERL)) throw new BenchError(`There is no ${VERL}. Set RECIPE_CONFORMANCE to the folder that holds real/verl.`);
  console.log(`${machine()}; ${hydraVersions()}\n`);
  if (options.build && !tsc()) throw new BenchError('The build failed.');
  // These two runs also warm the file cache.
  const [expected] = hydraConfigs(hydra(OVERRIDES));
  recipe(VERL, OVERRIDES);
  const whole = timeProcess(expected);
  if (!report([whole, timeSweep(median(whole.a)), ...(await timeGrowth(expected))])) process.exitCode = 1;
  console.log('\nEvery config that Hydra printed equals ours.');
} catch (error) {
  console.error(error instanceof BenchError ? error.message : error);
  process.exitCode = 2;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
