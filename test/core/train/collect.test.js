import range from 'lodash/range.js';
import t from 'tap';
import { collect, keptEpisodes } from '#core/train/collect.js';
import { EpisodeSource } from '#core/train/episode-source.js';
import { counterEnv, fakeTrainer, taskOf } from '../../support/fake-trainer.js';

/** The expert says done at once on tasks named `wrong…`. `verdict` is laid over the env's. */
async function demonstrated(tasks, { perStep = tasks.length, verdict, offline } = {}) {
  const counter = counterEnv();
  const reset = async (task) => {
    const session = await counter.reset(task);
    const expert = task.id.startsWith('wrong') ? async () => ({ type: 'done' }) : session.expert;
    return { ...session, expert, verdict: async () => ({ ...(await session.verdict()), ...verdict }) };
  };
  const config = { grpo: { max_num_steps: 1, num_prompts_per_step: perStep }, data: { shuffle: false } };
  const trainer = fakeTrainer({ config, env: { ...counter, reset, offline }, objective: { learnsFrom: 'demonstrations' } });
  const { batch } = await collect(trainer, new EpisodeSource(trainer, tasks), 0, () => {});
  return { taught: batch.filter(({ excluded }) => !excluded).map(({ task }) => task.id), warnings: trainer.warnings };
}

const TASKS = [taskOf('right'), taskOf('wrong'), taskOf('cut', 9), taskOf('cut at its goal', 4)];

t.test('a demonstration that is wrong or cut short is left out, and counted', async (t) => {
  const { taught, warnings } = await demonstrated(TASKS);
  t.same(taught, ['right', 'cut at its goal']);
  t.match(warnings, [/^2 of a step's 4 demonstrations failed.*\n.*task wrong ended as done at turn 1/]);
});

t.test('a graded expert needs no goal, and recorded data is not judged', async (t) => {
  t.same((await demonstrated(TASKS, { verdict: { goal: false, score: 0.7 } })).taught, ['right', 'wrong']);
  t.same(await demonstrated(TASKS, { offline: true }), { taught: TASKS.map(({ id }) => id), warnings: [] });
});

t.test('a stage stops when its demonstrations all fail, but not when a small step does', async (t) => {
  t.same((await demonstrated([taskOf('wrong'), taskOf('right')], { perStep: 1 })).taught, ['right']);
  const many = range(200).map((index) => taskOf(`wrong ${index}`));
  await t.rejects(demonstrated(many, { perStep: 8 }), { exitCode: 3, message: /^all 64 demonstrations .* failed.*mend the expert/s });
  await t.rejects(demonstrated([taskOf('cut', 9)]), { exitCode: 3, message: /step_limit at turn 4.*\n.*grpo.max_rollout_turns/ });
});

t.test('whole groups are kept, those with an advantage first', async (t) => {
  const episodes = range(8).map((index) => ({ group: index >> 1, index }));
  const advantages = new Map(episodes.map((episode) => [episode, episode.group === 2 ? episode.index - 4.5 : 0]));
  const kept = (most) => keptEpisodes(episodes, advantages, most).map(({ index }) => index);
  t.same([kept(0), kept(2), kept(4), kept(null)], [[], [4, 5], [0, 1, 4, 5], range(8)]);
});

t.test("an episode's id says where it was played, whichever steps came before", async (t) => {
  const batch = [{ revise: async (episodes, { more }) => [...episodes, ...(await more())] }];
  const config = { grpo: { num_prompts_per_step: 1, num_generations_per_prompt: 2 }, batch: { twice: {} } };
  const trainer = fakeTrainer({ config, batch });
  const idsAt = async (source, step) => (await collect(trainer, source, step, () => {})).batch.map(({ id }) => id);
  const unbroken = new EpisodeSource(trainer, TASKS);
  await idsAt(unbroken, 0);
  const expected = [0, 1].flatMap((group) => [0, 1].map((rollout) => `train/step-2/group-${group}/rollout-${rollout}`));
  t.same(await idsAt(unbroken, 1), expected);
  t.same(await idsAt(new EpisodeSource(trainer, TASKS), 1), expected, 'as after resuming');
});
