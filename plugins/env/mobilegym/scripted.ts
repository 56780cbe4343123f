// Templates of MobileGym that take a few taps, for `env.instances`: each gets many start states, an instruction in English where it
// has none, and a scripted expert. Their parameters, set-up and judges stay the checkout's.
import { InputError, Random, RecipeError, type Json, type Task, type TaskSplits } from 'recipe-rl';
import type { MobilegymEnvOptions } from 'recipe-rl/schemas';
import { alarms, chats, messages, notes, senderOf, type Contents } from './contents.js';
import type { Control } from './controls.js';

/** A task's `data`. `entries` is what its app lists, and is absent from the tasks of MobileGym's own splits. */
export type Instance = { readonly seed: number; readonly entries?: readonly string[] };

/** As the checkout has drawn them. */
export type Parameters = Readonly<Record<string, Json>>;

/** The place of a control among those on the screen, or -1. */
type Finder = (controls: readonly Control[], parameters: Parameters, entries: readonly string[]) => number;

interface Template {
  readonly contents: Contents;
  readonly instruction?: (parameters: Parameters, entries: readonly string[]) => string;
  /** The shortest way to the goal. */
  readonly taps: readonly Finder[];
}

const named = (name: string): Finder => (controls) => controls.findIndex((control) => control.name === name);
const saying = (controls: readonly Control[], words: string): number =>
  controls.findIndex(({ text }) => ` ${text} `.includes(` ${words} `));
const after = (place: number): number => (place < 0 ? place : place + 1);
const sender = ({ conversation_id }: Parameters, senders: readonly string[]): string => senderOf(senders, String(conversation_id))!;
const view = ({ mode }: Parameters): string => (mode === 'list' ? 'Single Column' : 'Two Columns');

const TEMPLATES: Readonly<Record<string, Template>> = {
  'clock.ToggleAlarm': {
    contents: alarms,
    instruction: ({ toggle, time }) => `Turn ${toggle ? 'on' : 'off'} the ${time} alarm`,
    // An alarm's switch has no text, and follows its row.
    taps: [(controls, { time }) => after(saying(controls, String(time)))],
  },
  'sms.OpenConversationBySender': {
    contents: messages,
    instruction: (...given) => `Open the conversation with ${sender(...given)}`,
    taps: [(controls, ...given) => saying(controls, sender(...given))],
  },
  'notes.ChangeViewMode': {
    contents: notes,
    instruction: ({ mode }) => `Show the notes in ${mode === 'list' ? 'a single column' : 'two columns'}`,
    taps: [(controls) => saying(controls, 'Settings'), (controls, parameters) => saying(controls, view(parameters))],
  },
  'wechat.OpenNewFriends': { contents: chats, taps: ['tab.contacts', 'contacts.newFriends.open'].map(named) },
  'wechat.OpenRadarAddFriend': {
    contents: chats,
    taps: ['home.menu.plus.open', 'plusMenu.addFriend.open', 'addFriend.radar.open'].map(named),
  },
};

/** An app is taken to have no more phones once this many draws in a row bring nothing new. */
const PATIENCE = 1000;

type Options = Pick<MobilegymEnvOptions, 'tasks' | 'without_apps' | 'train_seed' | 'test_seed' | 'spare_steps'>;

const suiteOf = (template: string): string => template.split('.')[0]!;

/** The scripted templates that `env.tasks` and `env.without_apps` leave. A suite of theirs is named after its app. */
function chooseTemplates({ tasks, without_apps }: Options): string[] {
  const all = Object.keys(TEMPLATES);
  const isCalled = (template: string, name: string): boolean => template === name || suiteOf(template) === name;
  const unknown = tasks?.find((name) => !all.some((template) => isCalled(template, name)));
  if (unknown !== undefined) {
    throw new InputError(`env.tasks: ${unknown} has no scripted template, which env.instances needs\n  choose from ${all.join(', ')}`);
  }
  return all.filter((template) => (tasks?.some((name) => isCalled(template, name)) ?? true) && !without_apps.includes(suiteOf(template)));
}

/**
 * No two tasks list the same entries in one app, within a split or across them, and whatever their templates and instructions.
 * The test tasks are drawn first, so they do not depend on how many are trained on.
 */
export function drawInstances(counts: Readonly<Record<'train' | 'test', number>>, options: Options): TaskSplits {
  const templates = chooseTemplates(options);
  const taken = new Set<string>();

  function draw(template: string, random: Random): Task {
    const { contents, taps } = TEMPLATES[template]!;
    for (let tries = 0; tries < PATIENCE; tries++) {
      const entries = contents.draw(random);
      const listed = entries.toSorted().join('+');
      if (taken.has(`${suiteOf(template)} ${listed}`)) continue;
      taken.add(`${suiteOf(template)} ${listed}`);
      // The last step says that the task is done.
      const maxSteps = taps.length + 1 + options.spare_steps;
      return { id: `${template}/${listed}`, template, maxSteps, data: { seed: random.int(2 ** 32), entries } };
    }
    throw new InputError(`env.instances asks for more start states than ${template} has\n  lower env.instances.train`);
  }

  const split = (name: 'train' | 'test', seed: number): Task[] =>
    templates.flatMap((template) => {
      const random = new Random('mobilegym', template, seed);
      return Array.from({ length: counts[name] }, () => draw(template, random));
    });
  const test = split('test', options.test_seed);
  return { train: split('train', options.train_seed), test };
}

/** What an episode of a scripted template needs beside the checkout. */
export interface Script {
  patch(now: number): Json;
  /** Undefined where the template has its own in English. */
  instruction(parameters: Parameters): string | undefined;
  /** The place of the control to tap: the furthest along the way that the screen shows. */
  next(controls: readonly Control[], parameters: Parameters): number;
}

/** Undefined for a task of MobileGym's own splits. */
export function scriptOf({ id, template, data }: Task): Script | undefined {
  const { seed, entries } = data as Instance;
  if (entries === undefined) return undefined;
  if (!Object.hasOwn(TEMPLATES, template)) throw new InputError(`task ${id} has entries, but ${template} is not a scripted template`);
  const { contents, instruction, taps } = TEMPLATES[template]!;
  return {
    patch: (now) => contents.patch(entries, new Random('contents', seed), now),
    instruction: (parameters) => instruction?.(parameters, entries),
    next(controls, parameters) {
      const place = taps.map((find) => find(controls, parameters, entries)).findLast((found) => found >= 0);
      if (place === undefined) throw new RecipeError(`the expert of ${template} finds none of its controls on this screen`);
      return place;
    },
  };
}
