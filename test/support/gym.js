import { formatToolCalls } from '#core/model/chat/tool-calls.js';
import { play } from '#core/train/rollouts.js';
import chat from '#plugins/agent/chat.js';
import nemoGym from '#plugins/env/nemo_gym/index.js';
import { configOf, fakePolicy, fakeTrainer } from './fake-trainer.js';
import { optionsOf } from './plugin-options.js';

export const call = (name, values = {}) => formatToolCalls([{ name, arguments: values }]);

export async function gymEnv(t, options, grpo = {}) {
  const env = nemoGym.create(optionsOf(nemoGym, options), { config: configOf({ grpo }) });
  t.teardown(() => env.dispose());
  await env.start();
  return env;
}

/** Plays `task` once for each script, all at the same time. A script is its episode's replies. */
export async function playScripts(env, task, scripts, config) {
  const places = new Map();
  const say = (_prompt, random) => {
    if (!places.has(random)) places.set(random, [...scripts[places.size % scripts.length]]);
    return places.get(random).shift();
  };
  const agent = chat.create({ system_prompt: null }, { env });
  const trainer = fakeTrainer({ env, agent, config, policy: fakePolicy({ say, contextLength: 1e6 }) });
  const assignments = scripts.map((_, rollout) => ({ task, group: 0, rollout, key: [rollout] }));
  return (await play(trainer, assignments, { maxNewTokens: 400 })).episodes;
}
