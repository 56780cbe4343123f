// Measures each row, and checks that both sides did the same work. A row gives lines of `{row, what, unit, peer, ours, atLeast}`.
import { isDeepStrictEqual } from 'node:util';
import meanBy from 'lodash/meanBy.js';
import minBy from 'lodash/minBy.js';
import { checkSameWork as check, median, outputOf } from '../measure.js';
import { peakFlops } from './peak.js';
import { hasModules, llamaBench } from './peers.js';
import { againstReplay } from './replay.js';
import { metricsOf } from './sides.js';
import { SIZES } from './work.js';

const BATCHES = [8, 32];

const seconds = (rounds) => rounds.map((round) => round.seconds);
const total = ({ own, children }) => own + children;

/** Each round's results, by side. The order alternates, so that a change in the machine's load falls on both. */
async function inTurns({ rounds }, sides) {
  const names = Object.keys(sides);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) results[name].push(await sides[name]());
  }
  return results;
}

/** The faster type for a job that has these numbers of tokens in large passes and of decoding steps. */
function typeFor({ calibration }, tokens, steps) {
  return minBy(Object.entries(calibration.types), ([, { training, decoding }]) => (training * tokens) / 128 + decoding * steps)[0];
}

/** Ours first, since the peer may need its adapter. */
async function startBoth({ sides }, job) {
  const ours = sides.recipe(job);
  await ours.answer();
  const peer = sides.peer(job);
  await peer.answer();
  return { ours, peer };
}

function memoryLines(row, { ours, peer }) {
  if (!ours.peak()) return [];
  return [{ row: 'memory', what: row, unit: 'GB', peer: [total(peer.peak()) / 1e9], ours: [total(ours.peak()) / 1e9], atLeast: 1.6 }];
}

function checkRollouts(job, { prompts, replyLengths }) {
  const wanted = job.prompts.flatMap(({ tokens }) => Array(job.rollouts).fill(String(tokens)));
  check(isDeepStrictEqual(prompts.map(String).sort(), wanted.sort()), "the prompts' tokens differ");
  check(replyLengths.every((length) => length === job.newTokens), 'a reply ended early');
}

function stepJob(bench, size) {
  const job = bench.work.step(size);
  const tokens = job.prompts.length * job.rollouts * (job.prompts[0].tokens.length + job.newTokens);
  return { ...job, dtype: typeFor(bench, tokens, job.newTokens) };
}

async function step(bench, row, atLeast) {
  const job = stepJob(bench, SIZES[row]);
  const both = await startBoth(bench, job);
  const { ours, peer } = await inTurns(bench, { ours: () => both.ours.round(), peer: () => both.peer.round() });
  const metrics = metricsOf(both.ours);
  for (const round of [...ours, ...peer]) checkRollouts(job, round);
  check(peer.every(({ gradNorm }) => gradNorm > 0) && metrics.every((line) => line.grad_norm > 0), 'a step had no gradient');
  check(metrics.every((line) => line.computed_samples === job.prompts.length * job.rollouts), 'recipe left samples out');
  check(!/in chunks|recomput/.test(both.ours.errors), 'recipe recomputed, for want of memory');
  check(both.ours.errors.includes(`(${peer[0].trainable.toLocaleString('en-US')} trainable)`), 'the adapters differ in size');

  const [sampling, training] = ['sampling', 'training'].map((part) => median(metrics.map((line) => line[`${part}_seconds`])));
  // A virtual machine's peak varies, and too low a one would flatter.
  bench.peakFlops = Math.max(bench.peakFlops, await peakFlops(bench.sides.threads));
  const rate = bench.work.trainingFlops(job) / training;
  const note =
    `${row}: recipe samples for ${sampling.toFixed(1)} s and trains for ${training.toFixed(1)} s, at ${(rate / 1e9).toFixed(0)} GFLOP/s: ` +
    `${((100 * rate) / bench.peakFlops).toFixed(0)}% of the peak of ${(bench.peakFlops / 1e9).toFixed(0)}. ` +
    `Sharing saves ${metrics[0].tokens_saved} tokens of ` +
    `${metrics[0].tokens_saved + metrics[0].tokens_computed}.`;
  const line = { row, what: `GRPOTrainer, ${job.dtype}`, unit: 's', peer: seconds(peer), ours: seconds(ours), atLeast, note };
  return [line, ...memoryLines(row, both)];
}

/** A round that is not timed. In bfloat16 the peer's gradient is too far from its own exact one to check the work by. */
async function inFloat32({ sides }, job) {
  const peer = sides.peer({ ...job, dtype: 'float32' });
  await peer.answer();
  return peer.round().finally(() => peer.stop());
}

async function multiTurn(bench) {
  const job = { ...bench.work.gradient(SIZES.multi_turn), dtype: typeFor(bench, 1, 0) };
  const both = await startBoth(bench, job);
  const { ours, peer } = await inTurns(bench, { ours: () => both.ours.round(), peer: () => both.peer.round() });
  const exact = job.dtype === 'float32' ? peer[0] : await inFloat32(bench, job);
  const errorsOf = (rounds) => ['loss', 'gradNorm'].map((key) => Math.max(...rounds.map((round) => Math.abs(round[key] / exact[key] - 1))));
  const shown = (rounds) => errorsOf(rounds).map((error) => error.toExponential(0)).join(' and ');
  check(Math.max(...errorsOf(ours)) < 1e-3, `the loss and the gradient's norm differ by ${shown(ours)}`);
  const rounding = job.dtype === 'float32' ? '' : `; its own in ${job.dtype}, to ${shown(peer)}`;
  const note = `multi_turn: the loss and the gradient's norm agree with the peer's in float32 to ${shown(ours)}${rounding}.`;
  const line = { row: 'multi_turn', what: `transformers, ${job.dtype}`, unit: 's', peer: seconds(peer), ours: seconds(ours), atLeast: 8 };
  return [{ ...line, note }, ...memoryLines('multi_turn', both)];
}

async function visionStep(bench) {
  const job = { ...(await bench.work.visionStep(SIZES.vision_step)), dtype: typeFor(bench, 1, 0) };
  const line = await againstReplay(bench.sides, job, { rounds: Math.ceil(bench.rounds / 3) });
  return [{ ...line, row: 'vision_step', what: `transformers, ${job.dtype}`, atLeast: 6, note: `vision_step: ${line.note}` }];
}

async function longEpisode(bench) {
  const job = { ...bench.work.episodes(SIZES.long_episode), dtype: typeFor(bench, 8 * 16, 8) };
  const both = await startBoth(bench, job);
  for (const side of Object.values(both)) await side.round({ turns: 1 });
  const { ours, peer } = await inTurns(bench, { ours: () => both.ours.round({}), peer: () => both.peer.round({}) });
  const lengths = ([{ histories }]) => histories.map((history) => history.length);
  check(isDeepStrictEqual(lengths(ours), lengths(peer)), 'a reply ended early');
  const equal = ours[0].histories.filter((history, at) => isDeepStrictEqual(history, peer[0].histories[at])).length;
  check(job.dtype !== 'float32' || equal >= 0.5 * job.observations.length, `only ${equal} greedy episodes are equal`);
  const note = `long_episode: ${equal} of ${job.observations.length} greedy episodes are equal.`;
  return [{ row: 'long_episode', what: `generate, ${job.dtype}`, unit: 's', peer: seconds(peer), ours: seconds(ours), atLeast: 1.5, note }];
}

/** The "peer" is recipe itself in lockstep: the build that `RECIPE_RELEASE` names, or else this one. */
async function overlap(bench) {
  const [job, release] = [bench.work.step(SIZES.overlap), process.env.RECIPE_RELEASE];
  const lockstep = release ? { root: release } : { overrides: ['grpo.rollout_schedule=lockstep'] };
  const both = { ours: bench.sides.recipe(job), peer: bench.sides.recipe({ ...job, ...lockstep }) };
  for (const side of Object.values(both)) await side.answer();
  const { ours, peer } = await inTurns(bench, { ours: () => both.ours.round(), peer: () => both.peer.round() });
  check([...ours, ...peer].every(({ turns }) => turns.length === job.prompts.length * job.rollouts * job.turns), 'an episode ended early');
  const parts = (side) => ['sampling', 'training'].map((part) => median(metricsOf(side).map((line) => line[`${part}_seconds`])));
  const shown = (side) => parts(side).map((time) => time.toFixed(1)).join(' and ');
  const note = `overlap: seconds of sampling and training are ${shown(both.ours)}; in lockstep ${shown(both.peer)}.`;
  const line = { row: 'overlap', what: release ? 'the release' : 'lockstep', unit: 's', peer: seconds(peer) };
  const ahead = { ...line, what: `${line.what}; recipe with an age of 1`, ours: [await asynchronousStep(bench, job)] };
  return [{ ...line, ours: seconds(ours), atLeast: 2, note }, ahead];
}

/** Its steps overlap, so this is a mean of four. The first two fill the pipeline, and the last two empty it. */
async function asynchronousStep({ sides }, job) {
  const side = sides.recipe({ ...job, steps: 8, overrides: ['grpo.async_grpo.enabled=true'] });
  await side.closed;
  check(side.child.exitCode === 0, `the asynchronous run failed:\n${side.errors}`);
  const steps = metricsOf(side).slice(2, 6);
  check(steps.every((line) => line.turns_mean === job.turns), 'an episode ended early');
  return meanBy(steps, 'step_seconds');
}

/** Gives the seconds for a batch, or nothing where llama.cpp cannot be had. */
async function llamaCpp({ sides, work }, job, type = 'F32') {
  const program = hasModules(sides.python, 'gguf') && llamaBench();
  if (!program) return void console.error('llama.cpp is left out: it needs llama-batched-bench on PATH, and Python\'s gguf');
  const { output: file } = await sides.ask(work.job('gguf', { type }));
  return (rows) => {
    // The pass over the prompt gives the first token.
    const sizes = ['-npp', job.batches[0][0].length, '-ntg', job.newTokens - 1, '-npl', rows, '-c', 256 * rows, '-t', sides.threads];
    // One cache for all rows is its fastest setting.
    const printed = String(outputOf(program, ['-m', file, ...sizes.map(String), '--kv-unified', '--output-format', 'jsonl']));
    return { seconds: JSON.parse(/^\{.*\}$/m.exec(printed)[0]).t };
  };
}

async function decode(bench) {
  const job = { ...bench.work.decode(SIZES.decode, BATCHES), dtype: typeFor(bench, 0, 1) };
  const llama = await llamaCpp(bench, job);
  const both = await startBoth(bench, job);
  const lines = [];
  for (const [batch, rows] of BATCHES.entries()) {
    for (const side of Object.values(both)) await side.round({ batch, newTokens: 2 });
    const round = (side) => () => side.round({ batch, newTokens: job.newTokens });
    const results = await inTurns(bench, { ours: round(both.ours), peer: round(both.peer), ...(llama && { llama: () => llama(rows) }) });
    const [ours, peer] = [results.ours[0].replies, results.peer[0].replies];
    check([ours, peer].every((replies) => replies.flat().length === rows * job.newTokens), 'a reply ended early');
    // Rounding can tip a near tie, and bfloat16 often does.
    const equal = ours.filter((reply, row) => isDeepStrictEqual(reply, peer[row])).length;
    check(job.dtype !== 'float32' || equal >= 0.75 * rows, `only ${equal} of ${rows} greedy replies are equal`);
    const line = { row: 'decode', unit: 's', ours: seconds(results.ours) };
    const note = `decode: ${equal} of ${rows} greedy replies are equal.`;
    lines.push({ ...line, what: `batch ${rows}: generate, ${job.dtype}`, peer: seconds(results.peer), atLeast: 1.6, note });
    if (llama) lines.push({ ...line, what: `batch ${rows}: llama.cpp, float32, no adapter`, peer: seconds(results.llama) });
  }
  return lines;
}

async function decode8bit(bench) {
  const job = { ...bench.work.decode(SIZES.decode, BATCHES), samplesInIntegers: true };
  const llama = await llamaCpp(bench, job, 'Q8_0');
  if (!llama) return [];
  const [side, lines] = [bench.sides.recipe(job), []];
  await side.answer();
  for (const [batch, rows] of BATCHES.entries()) {
    await side.round({ batch, newTokens: 2 });
    const { ours, peer } = await inTurns(bench, { ours: () => side.round({ batch, newTokens: job.newTokens }), peer: () => llama(rows) });
    check(ours[0].replies.flat().length === rows * job.newTokens, 'a reply ended early');
    const what = `batch ${rows}: llama.cpp, Q8_0, no adapter`;
    lines.push({ row: 'decode_8bit', what, unit: 's', peer: seconds(peer), ours: seconds(ours), atLeast: 1 });
  }
  return lines;
}

/** It is slow, and each of its rounds has many resets and steps. */
async function envRow({ rounds }) {
  const { envStep, envStepLacks } = await import('../env-step.js');
  if (envStepLacks) console.error(`env_step is left out: ${envStepLacks}`);
  const { rows } = envStepLacks ? { rows: [] } : await envStep({ rounds: Math.ceil(rounds / 3) });
  return rows.map(({ name, a, b, atLeast }) => {
    const [what, isMemory] = [name.replace('env_step', "MobileGym's runner"), name.includes('MB')];
    return { row: 'env_step', what, unit: isMemory ? 'MB' : 'ms', peer: a, ours: b, atLeast, aside: isMemory };
  });
}

async function startUp(bench) {
  const job = { ...stepJob(bench, SIZES.start_up), toFirstRollout: true };
  const time = (side) => async () => {
    const start = performance.now();
    const contender = bench.sides[side](job);
    checkRollouts(job, await contender.answer());
    const result = { seconds: (performance.now() - start) / 1000 };
    await contender.stop();
    return result;
  };
  const { ours, peer } = await inTurns(bench, { ours: time('recipe'), peer: time('peer') });
  return [{ row: 'start_up', what: `TRL, ${job.dtype}`, unit: 's', peer: seconds(peer), ours: seconds(ours), atLeast: 2 }];
}

/** Here the "peer" is recipe itself with ten times the rollouts. */
async function scaling(bench) {
  const measure = async (factor, rounds) => {
    const ours = bench.sides.recipe(bench.work.step({ ...SIZES.scaling, prompts: factor * SIZES.scaling.prompts }));
    await ours.answer();
    const { times } = await inTurns({ rounds: 1 + rounds }, { times: () => ours.round() });
    // The first step also loads the graphs.
    const result = { seconds: seconds(times.slice(1)), memory: [ours.peak()?.children / 1e9] };
    await ours.stop();
    return result;
  };
  const [once, tenfold] = [await measure(1, bench.rounds), await measure(10, 1)];
  const line = { row: 'scaling', what: 'ten times the rollouts, against once' };
  const memory = { ...line, what: `${line.what}: the backend's peak`, unit: 'GB', peer: tenfold.memory, ours: once.memory, atMost: 1.1 };
  return [{ ...line, unit: 's', peer: tenfold.seconds, ours: once.seconds, atMost: 11 }, ...(once.memory[0] ? [memory] : [])];
}

export const ROWS = {
  agent_step: (bench) => step(bench, 'agent_step', 8),
  plain_step: (bench) => step(bench, 'plain_step', 2),
  multi_turn: multiTurn,
  vision_step: visionStep,
  long_episode: longEpisode,
  decode,
  decode_8bit: decode8bit,
  overlap,
  env_step: envRow,
  start_up: startUp,
  scaling,
};
