import { setTimeout } from 'node:timers/promises';
import range from 'lodash/range.js';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { generationSettings } from '#core/train/generation.js';
import { play } from '#core/train/rollouts.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf } from '../../support/fake-trainer.js';

const assignments = (count) => range(count).map((group) => ({ task: taskOf(`t${group}`), group, rollout: 0, key: [group] }));
const sample = (trainer, count) => play(trainer, assignments(count), generationSettings(trainer.config, 'training'));
const transcript = ({ episodes }) => episodes.map((episode) => episode.turns.map((turn) => turn.reply.text).join());
const sizes = ({ policy }) => policy.calls.generate.map(({ count }) => count);
const tapping = () => fakePolicy({ say: () => 'tap' });

/** The first task's steps last until all other episodes have been judged, so in lockstep they would last for ever. */
function envWithStraggler(count, options) {
  let [judged, release] = [0, undefined];
  const others = new Promise((resolve) => (release = resolve));
  const hook = (event, { id }) => {
    if (event === 'verdict' && ++judged === count - 1) release();
    return event === 'step' && id === 't0' ? others : undefined;
  };
  return counterEnv({ hook, ...options });
}

t.test('a slow episode holds up no other, and its place is the only one that later episodes lack', async (t) => {
  const ways = {
    'the env says that it waits': [{}, true],
    'the recipe asks for it': [{ grpo: { rollout_schedule: 'arrival' } }, false],
    'the env is seen to wait': [{}, undefined],
  };
  for (const [way, [config, waits]] of Object.entries(ways)) {
    const [env, notes] = [Object.assign(envWithStraggler(10, { maxParallel: 4 }), { waits }), []];
    const trainer = { ...fakeTrainer({ config, env, policy: tapping() }), note: (text) => notes.push(text) };
    const played = await sample(trainer, 10);
    t.same(transcript(played), Array(10).fill('tap,tap,tap,tap'), way);
    t.same([env.mostOpen, env.open, played.byArrival], [4, 0, true]);
    t.match(notes, [/will not repeat exactly/]);
  }
});

t.test('in lockstep, the sampler gets every open episode, however late one is', async (t) => {
  const hook = (event, { id }) => event === 'step' && id === 't0' && setTimeout(600);
  const config = { grpo: { max_rollout_turns: 2 } };
  const trainers = [
    fakeTrainer({ config, env: Object.assign(counterEnv({ hook }), { waits: false }), policy: tapping() }),
    fakeTrainer({ config: { grpo: { ...config.grpo, rollout_schedule: 'lockstep' } }, env: counterEnv({ hook }), policy: tapping() }),
  ];
  for (const played of await Promise.all(trainers.map((trainer) => sample(trainer, 3)))) t.equal(played.byArrival, false);
  t.same(trainers.map(sizes), [[3, 3], [3, 3]]);
});

t.test('an env that is slow because it computes stays in lockstep', async (t) => {
  const hook = (event, { id }) => {
    if (event === 'step' && id === 't2') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    return setTimeout(id === 't2' ? 5 : 0);
  };
  const trainer = fakeTrainer({ config: { grpo: { max_rollout_turns: 2 } }, env: counterEnv({ hook }), policy: tapping() });
  t.equal((await sample(trainer, 3)).byArrival, false);
  t.same(sizes(trainer), [3, 3]);
});

t.test('the schedule changes no draw', async (t) => {
  const hook = (_, { id }) => setTimeout((Number(id.slice(1)) * 7) % 30);
  const under = async (schedule) => {
    const trainer = fakeTrainer({ config: { grpo: { rollout_schedule: schedule } }, env: counterEnv({ hook, maxParallel: 8 }) });
    return transcript(await sample(trainer, 24));
  };
  const expected = await under('lockstep');
  t.ok(new Set(expected).size > 2);
  t.same(await under('arrival'), expected);
});

t.test('a sampler has one call at a time, and what arrives meanwhile is its next batch; a concurrent one is not waited for', async (t) => {
  for (const concurrent of [false, true]) {
    const [calls, policy] = [{ now: 0, most: 0 }, fakePolicy({ say: () => 'done' })];
    let begun, twoAtOnce;
    const [first, second] = [new Promise((resolve) => (begun = resolve)), new Promise((resolve) => (twoAtOnce = resolve))];
    const generate = async (...[, requests, settings]) => {
      calls.most = Math.max(calls.most, ++calls.now);
      const replies = policy.generate(requests, settings);
      (calls.now === 2 ? twoAtOnce : begun)();
      await (concurrent ? second : setTimeout(60));
      calls.now--;
      return replies;
    };
    const env = Object.assign(counterEnv({ hook: (event, { id }) => event === 'reset' && id !== 't0' && first }), { waits: true });
    const trainer = fakeTrainer({ env, policy, sampler: { concurrent, generate } });
    await sample(trainer, 3);
    t.same([sizes(trainer), calls.most], [[1, 2], concurrent ? 2 : 1]);
  }
});

t.test('what ends the run closes every session, and opens no more', async (t) => {
  const reset = [];
  const hook = (event, { id }) => {
    if (event === 'reset') reset.push(id);
    if (event === 'step' && id === 't1') throw new InputError('no such app');
  };
  const env = Object.assign(counterEnv({ hook, maxParallel: 3 }), { waits: true });
  await t.rejects(sample(fakeTrainer({ env, policy: tapping() }), 12), /no such app/);
  t.same([reset, env.open], [['t0', 't1', 't2'], 0]);
});

t.test("an isolated env's failed episodes are played again together, so their time limits do not add up", async (t) => {
  const openAtRetry = async (isolated) => {
    const hook = (event) => {
      if (event === 'verdict') throw new Error('hung');
    };
    const trainer = fakeTrainer({ env: Object.assign(counterEnv({ hook }), { isolated }), policy: fakePolicy({ say: () => 'done' }) });
    await sample(trainer, 3);
    return sizes(trainer);
  };
  t.same(await openAtRetry(true), [3, 3, 3]);
  t.same(await openAtRetry(false), [3, 1, 1, 1, 1, 1, 1]);
});
