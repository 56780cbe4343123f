import { Random, type Task, type TaskSplits } from 'recipe-rl';
import type { PocketOptions } from 'recipe-rl/schemas';
import { APPS } from './apps.js';
import { DRILLS_PER_SCREEN, type DrillSettings } from './drills.js';
import { needsGestures, TEMPLATES, type Template } from './goals.js';
import { LANGUAGES, MESSAGES } from './lexicon.js';
import { drawScene, parametersOf, type Scene, type Split, type Wish } from './scene.js';

/** A task holds only the key of its random stream; its start state is drawn from that on reset. */
export type TaskData =
  | { readonly kind: 'template'; readonly key: string; readonly split: Split }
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

function templateTask(template: Template, split: Split, name: string): Task {
  const key = `${template.name}/${split}/${name}`;
  const data: TaskData = { kind: 'template', key, split };
  return { id: key, template: template.name, maxSteps: template.steps + SPARE_TURNS, tags: { seen_by: template.seenBy }, data };
}

function templateTasks(templates: readonly Template[], split: Split, count: number, seed: number): Task[] {
  return Array.from({ length: count }, (_, index) => templateTask(templates[index % templates.length]!, split, `${seed}.${index}`));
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

export function taskSplits(options: PocketOptions): TaskSplits {
  const { train_size: size, train_seed: seed } = options;
  const templates = TEMPLATES.filter((template) => options.gestures || !needsGestures(template));
  const trained = templates.filter((template) => template.seenBy !== 'none');
  return {
    train: options.train === 'templates' ? templateTasks(trained, 'train', size, seed) : pretrainingTasks(options, templates),
    test: templateTasks(templates, 'test', options.test_size, options.test_seed),
  };
}

export function randomOf(data: TaskData): Random {
  return new Random('pocket', data.key);
}
