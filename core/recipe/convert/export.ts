// `recipe export`: one stage as NeMo RL's YAML or verl's overrides. What has no counterpart is found by importing the result again.
import { isDeepStrictEqual } from 'node:util';
import get from 'lodash/get.js';
import isPlainObject from 'lodash/isPlainObject.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import set from 'lodash/set.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import { MISSING } from '../../config/node.js';
import { quote } from '../../config/override.js';
import { fail } from '../../config/problem.js';
import { Resolution } from '../../config/resolve.js';
import { environmentOf } from '../../config/resolvers.js';
import { typedWord } from '../../config/scanner.js';
import { suggestion } from '../../config/suggest.js';
import { Catalog } from '../catalog.js';
import { differencesBetween } from '../differences.js';
import type { Recipe, Stage } from '../load.js';
import { referenceWriter, shownConfig } from '../secrets.js';
import { Reading } from './account.js';
import { FRAMEWORKS, type FrameworkName } from './frameworks.js';
import { spelledOut } from './mappings.js';
import { commentedYaml, completed, treeOf } from './recipe-tree.js';
import { Reference, Unknown } from './table.js';

/** A setting of the recipe that the export leaves out. */
export interface Loss {
  readonly key: string;
  readonly value: unknown;
  /** What the framework does in its place, as a recipe would say it. */
  readonly instead?: unknown;
}

export interface Exported {
  readonly to: FrameworkName;
  readonly stage: string;
  /** NeMo RL's YAML, or verl's overrides, one a line. */
  readonly text: string;
  readonly withoutCounterpart: readonly Loss[];
  /** The framework's keys that are left as `???`, with what belongs there. */
  readonly missing: Readonly<Record<string, string>>;
  readonly departures: readonly string[];
}

/** They change nothing that is learned. */
const NOT_SETTINGS = ['recipe', 'paper', 'vars', 'stages', 'guard'];
/** They say what the task is, which no config of another framework can take over. */
const TASK = ['env', 'agent', 'reward'] as const;

const NEMO_HEADER = `# Lay this over one of NeMo RL's configs, which gives the data, the environment and the cluster:
#   defaults: [grpo_math_1B.yaml, <this file>]
`;

function stageOf({ stages, name }: Recipe, wanted: string | undefined): Stage {
  const names = stages.map((stage) => stage.name);
  const stage = wanted === undefined ? stages.at(-1) : stages.find((each) => each.name === wanted);
  if (!stage) fail(undefined, `${name} has no stage ${wanted}`, suggestion(wanted!, names, 'its stages'));
  const { plugin } = stage.config.objective;
  if (plugin === 'grpo') return stage;
  const hint = names.length > 1 ? `choose another with --stage: ${names.join(', ')}` : undefined;
  return fail(undefined, `stage ${stage.name} has the objective ${plugin}, and only grpo can be exported`, hint);
}

/** A value as a config holds it: text stays text, and a reference or a secret is an interpolation. */
function written(value: unknown): unknown {
  if (value instanceof Reference) return `\${${value.key}}`;
  if (Array.isArray(value)) return value.map(written);
  if (isPlainObject(value)) return mapValues(value as object, written);
  return typeof value === 'string' ? referenceWriter(true)(value) : value;
}

/** In Hydra's grammar, and without spaces of its own. */
function argumentOf(value: unknown): string {
  if (value instanceof Unknown) return MISSING;
  if (Array.isArray(value)) return `[${value.map(argumentOf).join(',')}]`;
  if (isPlainObject(value)) return `{${Object.entries(value as object).map(([key, item]) => `${key}:${argumentOf(item)}`).join(',')}}`;
  if (typeof value !== 'string') return String(value);
  return /^(?:[\w/.-]+|\$\{[\w.]+\})$/.test(value) && typedWord(value) === value ? value : quote(value);
}

function lossesBetween(ours: RecipeConfig, shown: RecipeConfig, back: RecipeConfig): Loss[] {
  const [here, there] = [ours, back].map((config) => omit(spelledOut(config), [...NOT_SETTINGS, ...TASK]));
  const differences = differencesBetween(here, there);
  // The options of a plugin that has no counterpart need no lines of their own.
  const swapped = differences.filter(({ key }) => /^\w+\.plugin$/.test(key)).map(({ key }) => key.replace(/plugin$/, ''));
  const holdsSecret = (key: string): boolean => !isDeepStrictEqual(get(ours, key), get(shown, key));
  return differences
    .filter(({ key }) => !swapped.some((slot) => key.startsWith(slot) && key !== `${slot}plugin`))
    .map(({ key, value, expected }) => ({ key, value: holdsSecret(key) ? get(shown, key) : value, instead: expected }));
}

export function exportRecipe(recipe: Recipe, to: FrameworkName, stageName?: string): Exported {
  const framework = FRAMEWORKS[to];
  const stage = stageOf(recipe, stageName);
  const rows = framework.table.flatMap((row) => Object.entries(row.write?.(stage.config) ?? {}));
  const values = new Map(rows.filter(([, value]) => value !== undefined).map(([key, value]) => [key, written(value)]));
  const settings = [...values];
  const tree = treeOf(settings.map(([key, value]) => [key, { value }]));

  const reading = new Reading(framework, new Resolution(tree, environmentOf()).wholeTree());
  const back = completed(reading, new Catalog(recipe.plugins)).config;
  for (const { exportsKey, keys } of framework.table) if (exportsKey && values.has(keys[0]!)) set(back, exportsKey, values.get(keys[0]!));
  const others = recipe.stages.filter((other) => other !== stage);
  const withoutCounterpart = [
    ...TASK.map((slot) => ({ key: slot, value: stage.config[slot].plugin })),
    ...others.map(({ name, config }) => ({ key: `stages.${name}`, value: config.objective.plugin })),
    ...(stage.from === undefined ? [] : [{ key: `stages.${stage.name}.from`, value: stage.from, instead: back.policy.model_name }]),
    ...(back.policy.model_name.startsWith('bundled:') ? [{ key: 'policy.model_name', value: back.policy.model_name }] : []),
    ...lossesBetween(stage.config, shownConfig(recipe, stage), back),
  ];
  const alsoThere = reading.account.filter(({ fate }) => fate === 'unsupported');
  const overrideOf = ([key, value]: [string, unknown]): string => `${isPlainObject(value) ? '++' : ''}${key}=${argumentOf(value)}\n`;
  return {
    to,
    stage: stage.name,
    text: to === 'verl' ? settings.map(overrideOf).join('') : NEMO_HEADER + commentedYaml(tree),
    withoutCounterpart,
    missing: Object.fromEntries(settings.flatMap(([key, value]) => (value instanceof Unknown ? [[key, value.advice]] : []))),
    departures: [...reading.departures, ...alsoThere.map(({ key, why }) => `In ${framework.title}, ${key} also brings ${why}.`)],
  };
}
