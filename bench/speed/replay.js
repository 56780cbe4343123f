// Steps of `recipe run`, against a loop on transformers and PEFT that is then given the same prompts' ids and the same screens.
// One side ends before the other starts, since a GPU has no room for both.
import { checkSameWork, figure, median } from '../measure.js';
import { writeScreens } from './screens.js';
import { metricsOf } from './sides.js';

/** With `warmUp`, a first step is not timed. No screen comes in two steps. */
export async function againstReplay(sides, job, { rounds, warmUp = false }) {
  const first = Number(warmUp);
  const ourSide = sides.recipe(job);
  await ourSide.answer();
  const ours = [];
  for (let round = 0; round < first + rounds; round++) {
    ours.push(await ourSide.round({ screens: job.screens && (await writeScreens(sides.scratch, job, round)) }));
  }
  const metrics = metricsOf(ourSide).slice(first);
  await ourSide.stop();

  const peerSide = sides.peer({ ...job, kind: 'replay' });
  const { trainable, versions } = await peerSide.answer();
  const peer = [];
  for (const [round, { prompts, turns }] of ours.entries()) {
    // Its kernels are all loaded after one turn.
    const some = turns.map((turn, at) => ({ ...turn, tokens: prompts[at] })).filter(({ index }) => round >= first || index === 0);
    peer.push(await peerSide.round({ turns: some }));
  }
  await peerSide.stop();

  const samples = job.prompts.length * job.rollouts * (job.turns ?? 1);
  // A random model draws its end token now and then.
  const isWhole = ({ replyLengths }) => replyLengths.reduce((sum, length) => sum + length) >= 0.98 * samples * job.newTokens;
  checkSameWork([...ours.slice(first), ...peer.slice(first)].every(isWhole), 'replies ended early');
  checkSameWork(peer.every(({ gradNorm }) => gradNorm > 0) && metrics.every((line) => line.grad_norm > 0), 'a step had no gradient');
  checkSameWork(metrics.every((line) => line.computed_samples === samples), 'recipe left samples out');
  checkSameWork(ourSide.errors.includes(`(${trainable.toLocaleString('en-US')} trainable)`), 'the adapters differ in size');

  const parts = (steps) => ['sampling', 'training'].map((part) => figure(median(steps.map((step) => step[`${part}_seconds`]))));
  const [own, theirs] = [parts(metrics), parts(peer.slice(first))];
  const note = `recipe samples for ${own[0]} s and trains for ${own[1]} s; the peer for ${theirs[0]} s and ${theirs[1]} s (${versions}).`;
  const seconds = (steps) => steps.slice(first).map((step) => step.seconds);
  return { unit: 's', peer: seconds(peer), ours: seconds(ours), note };
}
