// Waiting for a turn counts against no time limit. The clock is a made-up one.
import { mock } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import range from 'lodash/range.js';
import t from 'tap';
import { limiter } from '#core/base/concurrency.js';
import { generationSettings } from '#core/train/generation.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { play } from '#core/train/rollouts.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf } from '../../support/fake-trainer.js';

const seconds = (count) => new Promise((resolve) => setTimeout(resolve, 1000 * count));
const never = () => new Promise(() => {});

/** Runs `work` on a clock that jumps a second at each turn of the event loop. */
async function hurried(work) {
  let [now, isOver] = [0, false];
  mock.timers.enable({ apis: ['setTimeout'] });
  mock.method(performance, 'now', () => now);
  const result = work().finally(() => (isOver = true));
  while (!isOver) {
    await setImmediate();
    now += 1000;
    mock.timers.tick(1000);
  }
  mock.reset();
  return result;
}

const config = { grpo: { env_timeout: 10, env_attempts: 1, max_masked_fraction: 1 } };
const episodesOf = (count) => range(count).map((group) => ({ task: taskOf(`t${group}`), group, turns: [], verdict: {} }));
const errorsOf = (episodes) => episodes.map(({ error }) => error?.replace(/.* did not/, 'did not'));
const LATE = 'did not answer within 10 s';

function judge(wait, more) {
  const reward = { open: 0, most: 0, ...more };
  reward.score = async ({ group }) => {
    reward.most = Math.max(reward.most, ++reward.open);
    await wait(group);
    reward.open--;
    return { value: 1, success: true, terms: {} };
  };
  return reward;
}

t.test("a reward plugin's calls are bounded", async (t) => {
  const rows = [[undefined, undefined, 32], [1, undefined, 1], [undefined, 36, 36], [1, 2, 1], [8, 2, 2], [undefined, 0, 32]];
  for (const [own, key, most] of rows) {
    const reward = judge(() => seconds(4), { concurrency: own });
    const trainer = fakeTrainer({ config: { ...config, reward: { plugin: 'own', concurrency: key } }, reward });
    const scored = await hurried(() => scoreEpisodes(trainer, episodesOf(40)));
    t.same([reward.most, scored.filter(({ score }) => score).length], [most, 40]);
  }
  await t.rejects(scoreEpisodes(fakeTrainer({ reward: judge(never, { concurrency: 0 }) }), []), /its concurrency is 0/);
});

t.test('one that never ends keeps its place, and does not hang the run', async (t) => {
  const reward = judge((group) => (group === 1 ? never() : seconds(4)), { concurrency: 2 });
  const trainer = fakeTrainer({ config, reward });
  t.same(errorsOf(await hurried(() => scoreEpisodes(trainer, episodesOf(4)))), [undefined, LATE, undefined, undefined]);
  t.same(errorsOf(await hurried(() => scoreEpisodes(trainer, episodesOf(3)))), [undefined, LATE, LATE]);
  t.equal(reward.most, 2);
});

t.test('an env that serves its sessions in turn loses only the one that hangs', async (t) => {
  const turn = limiter(1);
  const env = counterEnv({ hook: (_, { id }) => (id === 't2' ? never() : turn(() => seconds(4))) });
  const trainer = fakeTrainer({ config, env, policy: fakePolicy({ say: () => 'done' }) });
  const assignments = episodesOf(6).map((episode) => ({ ...episode, rollout: 0, key: [0] }));
  const { episodes } = await hurried(() => play(trainer, assignments, generationSettings(trainer.config, 'training')));
  t.same(errorsOf(episodes), [undefined, undefined, LATE, undefined, undefined, undefined]);
});
