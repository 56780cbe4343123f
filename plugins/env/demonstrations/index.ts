import { chatAliases, questionAlias } from '../../../core/data/aliases.js';
import { loadMessages } from '../../../core/data/chat.js';
import { checkExists } from '../../../core/data/checks.js';
import { refuseRow } from '../../../core/data/fields.js';
import { loadImage } from '../../../core/data/images.js';
import { definePlugin } from '../../../core/plugin/define.js';
import type { Env, EnvSession } from '../../../core/plugin/slots.js';
import { recordedAlias } from '../../../core/train/splits.js';
import type { Json, Modality, Observation, Task } from '../../../core/train/types.js';
import schema from '../../../schemas/env/demonstrations.schema.json' with { type: 'json' };
import type { DemonstrationsOptions } from '../../../schemas/options.js';
import { ACTION_TYPES } from './actions.js';
import type { Shown } from './rows.js';
import { demonstrationsIn } from './sources.js';

/** An agent that reads one of these reads it in every turn. */
const VIEWS = ['screenshot', 'elements'] as const;

/** What the first turn shows decides which agents fit. */
async function modalitiesOf(path: string): Promise<Modality[]> {
  for await (const { turns } of demonstrationsIn(path)) {
    const views = VIEWS.filter((view) => view in turns[0]!);
    if (views.length > 0) return views;
    break;
  }
  return ['messages', 'text', 'tools'];
}

/** The problem that the first turn poses. */
async function aliasesOf({ messages, instruction, text }: Shown): Promise<string[]> {
  if (messages) return chatAliases(messages);
  return [...(text ? [`${instruction}\n${text}`, text] : []), instruction].map((each) => questionAlias(each));
}

/** `origins` gets, by a recorded episode's place, the alias of its task. */
async function tasksOf(paths: readonly string[], observes: readonly Modality[], origins: Map<string, string>): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const path of paths) {
    for await (const { place, turns, recorded } of demonstrationsIn(path)) {
      if (recorded) origins.set(place, recordedAlias(recorded));
      for (const view of VIEWS) {
        const odd = turns.findIndex((turn) => view in turn !== observes.includes(view));
        const finding = observes.includes(view) ? `has no ${view}` : `has ${view}`;
        if (odd >= 0) refuseRow({ place }, `turn ${odd + 1} ${finding}, unlike the first demonstration`, 'make all turns alike');
      }
      tasks.push({ id: place, template: 'demonstration', maxSteps: turns.length, data: turns as unknown as Json });
    }
  }
  return tasks;
}

async function observationOf({ screenshot, messages, instruction, text, elements, tools, results }: Shown): Promise<Observation> {
  const loaded = {
    screenshot: screenshot === undefined ? undefined : await loadImage(screenshot),
    messages: messages && (await loadMessages(messages)),
  };
  return { instruction, text, elements, tools, results, ...loaded };
}

/** Shows the recorded turns in order, whatever is done. */
async function replay(turns: readonly Shown[]): Promise<EnvSession> {
  let [at, observation] = [0, await observationOf(turns[0]!)];
  return {
    first: observation,
    expert: async () => turns[at]!.response,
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
  check(_options: DemonstrationsOptions, { config: { objective, grpo }, key, error }) {
    if (objective.plugin === 'grpo') error(['objective', key], 'env demonstrations cannot judge a rollout', 'choose objective=sft');
    const asked = (['val_at_start', 'val_at_end', 'val_period'] as const).filter((name) => grpo[name]).map((name) => `grpo.${name}`);
    if (asked.length > 0) error([...asked, key], 'env demonstrations has no test tasks', `turn off ${asked.join(' and ')} in this stage`);
  },
  async create({ from }: DemonstrationsOptions): Promise<Env> {
    const paths = [from].flat();
    for (const path of paths) checkExists('env.from', path);
    const observes = await modalitiesOf(paths[0]!);
    const origins = new Map<string, string>();
    return {
      observes,
      actions: ACTION_TYPES,
      maxParallel: Infinity,
      offline: true,
      tasks: async () => ({ train: await tasksOf(paths, observes, origins), test: [] }),
      aliases: async ({ id, data }) => [
        ...(await aliasesOf((data as unknown as Shown[])[0]!)),
        ...(origins.has(id) ? [origins.get(id)!] : []),
      ],
      reset: ({ data }) => replay(data as unknown as Shown[]),
    };
  },
});
