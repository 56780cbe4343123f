// What guessing scores on a recipe's test tasks, for an env with `marks` and an expert. Build first.
//   node scripts/chance.js miniwob-grpo scale=workstation
// A guesser is given all but the marks: it takes the expert's actions, with their texts and their `done`, and guesses each number.
import { pathToFileURL } from 'node:url';
import mapValues from 'lodash/mapValues.js';
import meanBy from 'lodash/meanBy.js';
import { Random } from '#core/base/random.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';

export const GUESSERS = {
  /** One who sees the marks but not what they are beside. */
  'any mark shown': ({ elements }, random) => random.pick(elements).id,
  /** One who sees nothing. Each of these numbers is as likely to be the right one, and no other is more so. */
  'any of 1 to 9': (_, random) => 1 + random.int(9),
};

/** Plays `choose(observation, session, turn)` until it says `done`, the env ends the episode, or `steps` are taken. */
export async function play(env, task, choose, steps = task.maxSteps) {
  const session = await env.reset(task);
  try {
    const turns = [];
    for (let state = { observation: session.first }; !state.over && turns.length < steps; ) {
      const action = await choose(state.observation, session, turns.length);
      turns.push({ observation: state.observation, action });
      state = action.type === 'done' ? { over: true } : await session.step(action);
    }
    const { goal, sideEffects } = await session.verdict();
    return { turns, success: goal && sideEffects.length === 0 };
  } finally {
    await session.close?.();
  }
}

export const expert = (_, session) => session.expert();

/** Each guesser's success on each task, over `tries` episodes. */
export async function guess(env, tasks, tries) {
  const rows = [];
  for (const task of tasks) {
    const { turns } = await play(env, task, expert);
    const row = { template: task.template };
    for (const [name, number] of Object.entries(GUESSERS)) {
      const random = new Random('chance', name, task.id);
      const choose = (observation, _, turn) => ({ ...turns[turn].action, element: number(observation, random) });
      let wins = 0;
      for (let index = 0; index < tries; index++) wins += Number((await play(env, task, choose, turns.length)).success);
      row[name] = wins / tries;
    }
    rows.push(row);
  }
  return rows;
}

async function main([recipe, ...overrides]) {
  const TRIES = 5;
  if (!recipe) throw new Error('usage: node scripts/chance.js <recipe> [overrides]');
  const { config } = await loadRecipe(recipe, overrides, { plugins: builtins });
  if (!config.env.marks) throw new Error(`env ${config.env.plugin} draws no marks here; choose a scale with env.marks=true`);
  const env = await builtins.find(({ slot, name }) => slot === 'env' && name === config.env.plugin).create(config.env);
  try {
    await env.start();
    const rows = await guess(env, (await env.tasks()).test, TRIES);
    const percent = (some) => mapValues(GUESSERS, (_, name) => Number((100 * meanBy(some, name)).toFixed(1)));
    const templates = rows.map(({ template }) => [template, percent(rows.filter((row) => row.template === template))]);
    console.log(`success in percent, of ${TRIES} episodes on each of ${rows.length} tasks`);
    console.table({ ...Object.fromEntries(templates), all: percent(rows) });
  } finally {
    await env.dispose();
  }
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  await main(process.argv.slice(2)).catch((error) => {
    console.error(error.message);
    process.exitCode = 2;
  });
}
