// The project in which the benchmark gives the command `recipe run`: an env of fixed prompts, and a reward that varies within a group.
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { definePlugin, Random } from 'recipe-rl';
import { reporter } from './contender.js';

const job = JSON.parse(readFileSync(process.env.BENCH_JOB, 'utf8'));
const screens = job.screens && (await import('./screens.js'));
const schema = { type: 'object', additionalProperties: false, properties: {} };
// A job with `steps` takes them without a pause, and ends.
const report = job.steps ? async () => ({}) : reporter();

let [scored, opened, rounds] = [[], [], 0];
let go;

/** A step's first reset is where the step before has ended. It gives the next round's request. */
function betweenSteps() {
  const turns = scored.flatMap((episode) => episode.turns.map((turn, index) => ({ ...turn, index, rollout: episode.rollout })));
  [scored, opened] = [[], job.prompts.map(() => 0)];
  rounds++;
  return report({
    prompts: turns.map(({ prompt }) => prompt.tokens),
    replyLengths: turns.map(({ reply }) => reply.tokens.length),
    turns: turns.map(({ index, rollout, observation }) => ({ index, rollout, screen: screens ? observation.text : null })),
  });
}

/** Each step takes a time from `job.waits`, which both sides draw alike. */
function textSession(text, random) {
  const [least, most] = job.waits ?? [];
  return {
    first: { instruction: text, text },
    async step() {
      if (job.waits) await setTimeout(1000 * (least + (most - least) * random.next()));
      return { observation: { instruction: text, text: ' next' }, over: false };
    },
  };
}

const env = {
  observes: ['text', 'screenshot'].slice(0, screens ? 2 : 1),
  actions: ['noop'],
  maxParallel: 1024,
  waits: job.waits ? undefined : false,
  tasks: async () => ({
    train: job.prompts.map(({ text }, at) => ({ id: `prompt${at}`, template: 'prompt', maxSteps: job.turns ?? 1, data: { text, at } })),
    test: [],
  }),
  async reset({ data: { text, at } }) {
    const request = job.toFirstRollout || (await (go ??= betweenSteps()));
    const rollout = opened[at]++;
    const session = screens
      ? await screens.screenSession(text, request.screens[at][rollout])
      : textSession(text, new Random('waits', rounds, at, String(rollout)));
    return { ...session, verdict: async () => ({ goal: false, progress: 0, sideEffects: [] }) };
  },
};

const agent = screens?.screenAgent ?? {
  observes: ['text'],
  actions: ['noop'],
  messages: ({ text }, history) => [
    ...history.flatMap(({ observation, reply }) => [
      { role: 'user', content: observation.text },
      { role: 'assistant', content: reply.text, tokens: reply.tokens },
    ]),
    { role: 'user', content: text },
  ],
  parse: () => ({ type: job.turns ? 'noop' : 'done' }),
  format: () => '',
};

/** Every reply runs to its limit on purpose, which must not end its episode. */
const sampler = {
  generate: async (policy, ...rest) => (await policy.generate(...rest)).map((reply) => ({ ...reply, finish: 'end' })),
};

const reward = {
  async prepare(episodes) {
    [scored, go] = [episodes, undefined];
    if (job.toFirstRollout) await betweenSteps();
  },
  score: ({ rollout }) => ({ value: rollout % 2, success: rollout % 2 === 1, terms: {} }),
};

const made = { env, agent, sampler, reward };
export default { plugins: Object.keys(made).map((slot) => definePlugin({ slot, name: 'bench', schema, create: () => made[slot] })) };
