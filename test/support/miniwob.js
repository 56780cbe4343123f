import plugin from '#plugins/env/miniwob/index.js';

const DEFAULTS = Object.fromEntries(Object.entries(plugin.schema.properties).map(([key, option]) => [key, option.default]));

/** A started env that ends with the test. */
export async function startMiniwob(t, options = {}) {
  const env = plugin.create({ ...DEFAULTS, ...options });
  t.teardown(() => env.dispose());
  await env.start();
  return env;
}

/** Plays a task with `choose(observation, session)`, which gives the id to click, and tells whether it won. */
export async function wins(env, task, choose) {
  const session = await env.reset(task);
  let state = { observation: session.first, over: false };
  for (let turn = 0; turn < task.maxSteps && !state.over; turn++) {
    state = await session.step({ type: 'click', element: await choose(state.observation, session) });
  }
  return (await session.verdict()).goal;
}

export async function successRate(env, tasks, choose) {
  const results = await Promise.all(tasks.map((task) => wins(env, task, choose)));
  return results.filter(Boolean).length / tasks.length;
}

export const expert = async (_, session) => (await session.expert()).element;

/** The baseline: the first element, and once that is ticked the last, which submits the form. */
export const firstElement = ({ elements }) => (elements[0].checked ? elements.at(-1).id : elements[0].id);
