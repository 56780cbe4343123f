import { InputError, Random, type Task, type TaskSplits } from 'recipe-rl';
import type { PocketOptions } from 'recipe-rl/schemas';
import { APPS } from './apps.js';
import { DRILLS_PER_SCREEN, type DrillSettings } from './drills.js';
import { needsGestures, TEMPLATES, type Template } from './goals.js';
import { LANGUAGES, MESSAGES } from './lexicon.js';
import { drawScene, parametersOf, type Scene, type Split, type Wish } from './scene.js';

/** A task holds only the key of its random stream; its start state is drawn from that on reset. */
export type TaskData =
  | { readonly kind: 'template'; readonly key: string; readonly split: Split; readonly switchesApp?: true }
  | { readonly kind: 'practice'; readonly key: string; readonly gestures?: false }
  | { readonly kind: 'drill'; readonly key: string; readonly settings: DrillSettings; readonly index: number };

/** Turns allowed beyond the expert's actions: one to say `done`, and two to recover from a slip. */
const SPARE_TURNS = 3;
const PRACTICE_TURNS = 12;
/** Of the base model's whole demonstrations, one in this many is of a bundled app. */
const TEMPLATE_PERIOD = 5;

export function drawTemplate(template: Template, split: Split, random: Random): Scene {
  const wishes: Wish[] = [];
  for (const [app, verb] of template.goals) {
    const item = random.pick(parametersOf(APPS[app].topic, split).filter((word) => !wishes.some((wish) => wish.item === word)));
    wishes.push({ app, verb, item, text: verb === 'send' ? random.pick(MESSAGES) : undefined });
  }
  const { start = 'list', scroll = false } = template;
  return drawScene({ split, language: random.pick(LANGUAGES), wishes, start, scroll }, random);
}

/** The expert's actions from each start to the app's list. */
const STEPS_TO_LIST = { list: 0, home: 1, page: 1, elsewhere: 2 } as const;

export function fromElsewhere(template: Template): Template {
  return { ...template, start: 'elsewhere', steps: template.steps - STEPS_TO_LIST[template.start ?? 'list'] + STEPS_TO_LIST.elsewhere };
}

function templateTask(template: Template, split: Split, name: string, switchesApp = false): Task {
  const key = `${template.name}/${split}/${switchesApp ? 'switch_app/' : ''}${name}`;
  const data: TaskData = { kind: 'template', key, split, ...(switchesApp && { switchesApp }) };
  const { steps, seenBy } = switchesApp ? fromElsewhere(template) : template;
  return { id: key, template: template.name, maxSteps: steps + SPARE_TURNS, tags: { seen_by: seenBy }, data };
}

function templateTasks(templates: readonly Template[], split: Split, count: number, seed: number, switchesApp: boolean): Task[] {
  return Array.from({ length: templates.length > 0 ? count : 0 }, (_, index) =>
    templateTask(templates[index % templates.length]!, split, `${seed}.${index}`, switchesApp),
  );
}

/** Whether item `index` is among a `share` of all items that is spread as evenly as can be. */
function isAmong(share: number, index: number): boolean {
  return Math.floor((index + 1) * share) > Math.floor(index * share);
}

/** For `train: lessons`. Blocks of drills and of whole tasks alternate evenly, so that every batch has the same mix. */
function pretrainingTasks(options: PocketOptions, templates: readonly Template[]): Task[] {
  const { train_size: count, train_seed: seed, drills, gestures } = options;
  const known = templates.filter((template) => template.seenBy === 'base');
  const [fewest, most] = drills.vocabulary as [number, number];
  let demonstrations = 0;
  return Array.from({ length: count }, (_, index): Task => {
    const block = Math.floor(index / DRILLS_PER_SCREEN);
    if (gestures && isAmong(drills.share, block)) {
      const settings: DrillSettings = {
        cards: isAmong(drills.cards, Math.floor(block * drills.share)),
        reading: drills.reading,
        locating: drills.locating,
        vocabulary: Math.round(fewest + ((most - fewest) * block * DRILLS_PER_SCREEN) / count),
        words: drills.words,
      };
      const key = `drill/${Object.values(settings).map(String).join('/')}/${seed}.${block}`;
      const data: TaskData = { kind: 'drill', key, settings, index: index % DRILLS_PER_SCREEN };
      return { id: `${key}/${data.index}`, template: 'drill', maxSteps: 1, data };
    }
    const turn = demonstrations++ / TEMPLATE_PERIOD;
    if (Number.isInteger(turn)) return templateTask(known[turn % known.length]!, 'train', `${seed}.${index}`);
    const key = `practice/${gestures ? '' : 'taps/'}${seed}.${index}`;
    const data: TaskData = { kind: 'practice', key, ...(!gestures && { gestures }) };
    return { id: data.key, template: 'practice', maxSteps: PRACTICE_TURNS, data };
  });
}

function chosenTemplates({ tasks, gestures, train }: PocketOptions): Template[] {
  const playable = TEMPLATES.filter((template) => gestures || !needsGestures(template));
  if (tasks === null) return playable;
  const isNamed = ({ name }: Template, given: string): boolean => name === given || name.startsWith(`${given}.`);
  const unknown = tasks.find((given) => !playable.some((template) => isNamed(template, given)));
  if (unknown !== undefined) {
    const kind = gestures ? 'template or app' : 'template or app without gestures';
    throw new InputError(`env.tasks: pocket has no ${kind} called ${unknown}\n  it has ${playable.map(({ name }) => name).join(', ')}`);
  }
  const chosen = playable.filter((template) => tasks.some((given) => isNamed(template, given)));
  if (train === 'lessons' && !chosen.some(({ seenBy }) => seenBy === 'base')) {
    throw new InputError('env.tasks has none of the templates that lessons teach\n  add one of settings, contacts or chat.send');
  }
  return chosen;
}

export function taskSplits(options: PocketOptions): TaskSplits {
  const { train_size: size, train_seed: seed, switch_app: switchesApp } = options;
  const templates = chosenTemplates(options);
  const trained = templates.filter((template) => template.seenBy !== 'none');
  return {
    train: options.train === 'templates' ? templateTasks(trained, 'train', size, seed, switchesApp) : pretrainingTasks(options, templates),
    test: templateTasks(templates, 'test', options.test_size, options.test_seed, switchesApp),
  };
}

export function randomOf(data: TaskData): Random {
  return new Random('pocket', data.key);
}
