// Recorded chats and episodes as an env, for supervised training. It shows each recorded turn, and its expert gives the recorded reply.
import get from 'lodash/get.js';
import { definePlugin, type Env, type EnvSession, type Json, type Modality, type Observation, type Task, type TaskSplits } from 'recipe-rl';
import { BadRows, checkExists, refuseRow } from 'recipe-rl/env';
import { recordedAlias, taskFaultsError } from 'recipe-rl/experimental';
import { chatAliases, loadMessages, questionAlias } from 'recipe-rl/plugins/shared/data/chat.js';
import { loadImage } from 'recipe-rl/plugins/shared/data/images.js';
import type { DemonstrationsOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/demonstrations.schema.json' with { type: 'json' };
import { ACTION_TYPES } from './actions.js';
import { isOfChat } from './chats.js';
import type { Demonstration, Shown } from './demonstration.js';
import { demonstrationsIn, KEEP_ALL, partlyKept } from './sources.js';

/** An agent that reads one of these reads it in every turn. */
const VIEWS = ['screenshot', 'elements'] as const;

/** The first sound demonstration decides which agents fit, and whether a reply ends an episode or is answered. */
async function kindOf({ from }: DemonstrationsOptions): Promise<Pick<Env, 'observes' | 'actions'>> {
  const bad = new BadRows();
  for (const path of [from].flat()) {
    for await (const { turns } of demonstrationsIn(path, bad)) {
      const views = VIEWS.filter((view) => view in turns[0]!);
      const converses = turns.some(({ response }) => get(response, 'type') === 'reply');
      const actions = ACTION_TYPES.filter((type) => converses || type !== 'reply');
      return { observes: views.length > 0 ? views : ['messages', 'text', 'tools'], actions };
    }
  }
  throw taskFaultsError(bad.lines);
}

/** The problem that the first turn poses. */
async function aliasesOf({ messages, instruction, text }: Shown): Promise<string[]> {
  if (messages) return chatAliases(messages);
  return [...(text ? [`${instruction}\n${text}`, text] : []), instruction].map((each) => questionAlias(each));
}

function taskOf({ place, turns }: Demonstration, observes: readonly Modality[]): Task {
  for (const view of VIEWS) {
    const odd = turns.findIndex((turn) => view in turn !== observes.includes(view));
    const finding = observes.includes(view) ? `has no ${view}` : `has ${view}`;
    if (odd >= 0) refuseRow({ place }, `turn ${odd + 1} ${finding}, unlike the first demonstration`, 'make all turns alike');
  }
  return { id: place, template: 'demonstration', maxSteps: turns.length, data: turns as unknown as Json };
}

/** `origins` gets, by a recorded episode's place, the alias of its task. */
async function splitsOf(options: DemonstrationsOptions, observes: readonly Modality[], origins: Map<string, string>): Promise<TaskSplits> {
  const bad = new BadRows();
  const train: Task[] = [];
  for (const path of [options.from].flat()) {
    for await (const demonstration of demonstrationsIn(path, bad)) {
      if (demonstration.recorded) origins.set(demonstration.place, recordedAlias(demonstration.recorded));
      await bad.attempt(() => train.push(taskOf(demonstration, observes)));
    }
  }
  return bad.checked({ train, test: [] });
}

async function observationOf({ screenshot, messages, instruction, text, elements, tools, results }: Shown): Promise<Observation> {
  const loaded = {
    screenshot: screenshot === undefined ? undefined : await loadImage(screenshot),
    messages: messages && (await loadMessages(messages)),
  };
  return { instruction, text, elements, tools, results, ...loaded };
}

/** Shows the recorded turns in order, whatever is done. An episode's reply is the very text to teach; a chat's is a message. */
async function replay(turns: readonly Shown[], isChat: boolean): Promise<EnvSession> {
  let [at, observation] = [0, await observationOf(turns[0]!)];
  return {
    first: observation,
    async expert() {
      const { response } = turns[at]!;
      return isChat && typeof response === 'string' ? { role: 'assistant', content: response } : response;
    },
    async step() {
      if (at === turns.length - 1) return { observation, over: true };
      observation = await observationOf(turns[++at]!);
      return { observation, over: false };
    },
    async verdict() {
      const progress = (at + 1) / turns.length;
      return { goal: progress === 1, progress, sideEffects: [], score: progress };
    },
  };
}

export default definePlugin({
  slot: 'env',
  name: 'demonstrations',
  schema,
  check({ from }: DemonstrationsOptions, { config: { objective, grpo }, key, error, warn }) {
    for (const finding of [from].flat().flatMap((path) => partlyKept(path) ?? [])) warn([`${key}.from`], finding, `${KEEP_ALL} keeps all`);
    if (objective.plugin === 'grpo') error(['objective', key], 'env demonstrations cannot judge a rollout', 'choose objective=sft');
    const asked = (['val_at_start', 'val_at_end', 'val_period'] as const).filter((name) => grpo[name]).map((name) => `grpo.${name}`);
    if (asked.length > 0) error([...asked, key], 'env demonstrations has no test tasks', `turn off ${asked.join(' and ')} in this stage`);
  },
  async create(options: DemonstrationsOptions): Promise<Env> {
    for (const path of [options.from].flat()) checkExists('env.from', path);
    const { observes, actions } = await kindOf(options);
    const origins = new Map<string, string>();
    return {
      observes,
      actions,
      maxParallel: Infinity,
      waits: false,
      offline: true,
      tasks: () => splitsOf(options, observes, origins),
      aliases: async ({ id, data }) => [
        ...(await aliasesOf((data as unknown as Shown[])[0]!)),
        ...(origins.has(id) ? [origins.get(id)!] : []),
      ],
      reset: ({ id, data }) => replay(data as unknown as Shown[], isOfChat(id)),
    };
  },
});
