// The `env_step` row: a reset, and a step with its screenshot, on MobileGym's simulator, against its own runner.
//   RECIPE_MOBILEGYM=checkout node bench/env-step.js [rounds]
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import omit from 'lodash/omit.js';
import { needsCheckout, ownRunner, playScript, SCRIPTS, simulator } from '../test/support/mobilegym.js';
import { BenchError, machine, median, outputOf, report } from './measure.js';

const SELF = fileURLToPath(import.meta.url);
const WORK = SCRIPTS.filter(({ outcome }) => outcome === 'success');
/** Its training's, which it shortens at random to 0.65 s on average. Its benchmark has 1. */
const PAUSE = 0.8;
const PHONES = 4;
/** The two sides are closer than two measurements of one. */
const MEMORY_ROUNDS = 3;

/** Why the row cannot be measured here, or false. */
export const envStepLacks = needsCheckout || (process.platform !== 'linux' && 'memory is read from /proc');

async function contender(name, count) {
  if (name === 'peer') return ownRunner({ count, pause: PAUSE });
  const ours = simulator({ pause: PAUSE });
  await ours.env.start().catch((error) => ours.env.dispose().then(() => Promise.reject(error)));
  // A phone is loaded again once its session closes. So that this counts, the session stays open until the next reset.
  const sessions = [];
  return {
    async play(script, phone = 0) {
      const played = await playScript(ours, script, sessions[phone]);
      sessions[phone] = played.session;
      return played;
    },
    dispose: () => ours.env.dispose(),
  };
}

/** The proportional set size in MB of a process and of all below it, the former first. */
function memoryOf(pid) {
  const read = (file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  try {
    const children = readdirSync(`/proc/${pid}/task`).flatMap((thread) => read(`task/${thread}/children`).split(' ').filter(Boolean));
    return [Number(/^Pss:\s+(\d+)/m.exec(read('smaps_rollup'))?.[1] ?? 0) / 1024, ...children.flatMap(memoryOf)];
  } catch (error) {
    if (error.code === 'ENOENT' && pid !== process.pid) return [];
    throw error;
  }
}

/** Each phone plays two episodes. For the peer this process is only the web server, and is left out. */
async function printMemory(name) {
  const side = await contender(name, PHONES);
  for (let episode = 0; episode < 2 * PHONES; episode++) await side.play(WORK[episode % WORK.length], episode % PHONES);
  console.log(memoryOf(process.pid).slice(name === 'peer' ? 1 : 0).reduce((sum, size) => sum + size) / PHONES);
  await side.dispose();
}

async function timesOf(rounds) {
  const sides = { peer: await contender('peer', 1) };
  const times = { peer: { reset: [], step: [] }, ours: { reset: [], step: [] } };
  try {
    sides.ours = await contender('ours', 1);
    // Round 0 fills both browsers' caches, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      for (const script of WORK) {
        const outcomes = {};
        for (const name of round % 2 === 0 ? ['peer', 'ours'] : ['ours', 'peer']) {
          const played = await sides[name].play(script);
          outcomes[name] = [played.instruction, omit(played.verdict, 'facts')];
          if (round > 0) for (const kind of ['reset', 'step']) times[name][kind].push(...played.times[kind]);
        }
        if (!isDeepStrictEqual(outcomes.peer, outcomes.ours)) throw new BenchError(`${script.name} differs: ${JSON.stringify(outcomes)}`);
      }
    }
    return times;
  } finally {
    await Promise.all(Object.values(sides).map((side) => side.dispose()));
  }
}

/** `rows` are for `report`, with the peer as `a`. `ratio` is the worse of the two in time. */
export async function envStep({ rounds = 2 } = {}) {
  if (envStepLacks) throw new BenchError(envStepLacks);
  const { peer, ours } = await timesOf(rounds);
  const timed = ['reset', 'step'].map((kind) => ({ name: `env_step: ${kind}`, a: peer[kind], b: ours[kind], atLeast: 2 }));
  const measured = (name) => Number(outputOf(process.execPath, [SELF, '--memory', name]));
  const [a, b] = ['peer', 'ours'].map((name) => Array.from({ length: MEMORY_ROUNDS }, () => measured(name)));
  const ratio = Math.min(...timed.map((row) => median(row.a) / median(row.b)));
  return { ratio, rows: [...timed, { name: `env_step: MB a phone, with ${PHONES}`, a, b, atLeast: 1 }] };
}

if (process.argv[1] === SELF) {
  if (process.argv[2] === '--memory') await printMemory(process.argv[3]);
  else {
    const { rows } = await envStep({ rounds: Number(process.argv[2] ?? 2) });
    console.log(`${machine()}\n`);
    process.exitCode = report(rows) ? 0 : 1;
  }
}
