// Where a run departs from its paper: every change from `scale=paper` that can alter the result, and every value that is not the one
// in `paper.sources`.
import { isDeepStrictEqual } from 'node:util';
import cloneDeep from 'lodash/cloneDeep.js';
import groupBy from 'lodash/groupBy.js';
import isEmpty from 'lodash/isEmpty.js';
import isPlainObject from 'lodash/isPlainObject.js';
import set from 'lodash/set.js';
import uniqBy from 'lodash/uniqBy.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { counted } from '../base/format.js';
import { MISSING, nodeAt, toPlain } from '../config/node.js';
import { abridge } from '../config/problem.js';
import { holdsSeveral } from '../plugin/slots.js';
import { isSlot, propertyOf } from './catalog.js';
import type { PaperScale } from './composition.js';
import { differencesFromPaper, differencesText, type Difference } from './differences.js';
import { RELEASED } from './fill-defaults.js';
import { isWithin } from './keys.js';
import { stepsBefore } from './lineage.js';
import type { Recipe, Stage } from './load.js';
import type { Lock } from './lock-file.js';
import { INERT_SECTIONS, isLocation } from './paper-scale.js';
import { shownConfig } from './secrets.js';

type Configs = Readonly<Record<string, RecipeConfig>>;
type Changes = NonNullable<Lock['changes']>;

/** These say how fast the work goes, what is measured and kept, or when a run gives up. */
const INERT_KEY = new RegExp(
  [
    'backend\\.(device|threads|workers|timeout|memory_gb|gpu_memory_gb)',
    'policy\\.(train_micro_batch_size|generation_batch_size|chunking|activation_checkpointing|max_skipped_updates)',
    'grpo\\.(val_at_start|val_at_end|max_masked_fraction)',
    'checkpointing\\.(save_period|keep_top_k|recovery_minutes|checkpoint_must_save_by)',
    '(reward(\\..+)?|sampler)\\.concurrency',
    'sampler\\.attempts',
  ].map((pattern) => `^${pattern}$`).join('|'),
);
/** Data that no recipe can ship. Where the paper scale leaves one empty, the user must give it. */
const USERS_DATA = /^env\.(corpus|questions|train_tasks|train_file)$/;
/** An earlier value of these leaves no trace in the weights. */
const TRACELESS = /^grpo\.max_num_steps$|[._](val|test)_/;
const SHOWN_AT_START = 5;

/** A key's stage, if it names one, and the rest. */
export function splitStageKey(key: string): [stage: string | undefined, key: string] {
  const [, stage, own = key] = /^stages\.([^.]+)\.(.+)$/.exec(key) ?? [];
  return [stage, own];
}

function canAlterResult({ key, value, expected }: Difference, config: RecipeConfig | undefined, { plugins }: Recipe): boolean {
  if (INERT_KEY.test(key) || (INERT_SECTIONS.includes(key.split('.')[0]!) && !isWithin(key, 'vars'))) return false;
  const env = plugins.find(({ slot, name }) => slot === 'env' && name === config?.env.plugin);
  const option = env && key.startsWith('env.') ? propertyOf(env.schema, key.slice('env.'.length)) : undefined;
  // Bundled pages are other pages.
  if ((option?.replacesBuiltIn && expected === null) || String(value).startsWith('bundled:')) return true;
  // Doing without a server is another method; having it elsewhere is not.
  if (isLocation(key) || expected === MISSING) return value === null;
  if (USERS_DATA.test(key) && isEmpty(expected)) return false;
  // Sessions are what such a run draws its corruptions for.
  if (key === 'env.max_parallel') return config?.data.corruption.draw === 'environment';
  // Less time fails episodes that the paper's run would have finished.
  if (/[._]timeout$/.test(key) && typeof value === 'number' && typeof expected === 'number') return value < expected;
  return true;
}

function compare(value: unknown, expected: unknown, key: string): Difference[] {
  if (!isPlainObject(value) || !isPlainObject(expected)) {
    return isDeepStrictEqual(value ?? null, expected ?? null) ? [] : [{ key, value: value ?? null, expected: expected ?? null }];
  }
  const [ours, theirs] = [value, expected].map((each) => new Map(Object.entries(each as object).filter(([, child]) => child !== null)));
  const within = (names: Iterable<string>): Difference[] => {
    return [...names].flatMap((name) => compare(ours!.get(name), theirs!.get(name), key ? `${key}.${name}` : name));
  };
  const [own, published] = [[...ours!.keys()], [...theirs!.keys()]];
  if (holdsSeveral(key)) return [...compare(own, published, key), ...within(published.filter((name) => ours!.has(name)))];
  if (isSlot(key.split('.')[0]) && ours!.get('plugin') !== theirs!.get('plugin')) return within(['plugin']);
  return within([...new Set([...published, ...own])].filter((name) => key !== '' || !INERT_SECTIONS.includes(name)));
}

/** The paper's stage for one of the recipe's: its namesake, or the last for the last if neither has one. */
export function paperStageOf(paper: PaperScale, names: readonly string[], name: string): string | undefined {
  const last = [...paper.keys()].at(-1)!;
  return paper.has(name) ? name : name === names.at(-1) && !names.includes(last) ? last : undefined;
}

function fromPaperScale(recipe: Recipe, paper: PaperScale, configs: Configs, name: string): Difference[] {
  const published = paper.get(paperStageOf(paper, Object.keys(configs), name)!);
  return (published ? compare(configs[name], toPlain(published), '') : []).filter((difference) => {
    const node = nodeAt(recipe.composition.stages.get(name)!.tree, difference.key.split('.'));
    // The seed counts where `paper.sources` states one. A value that still follows an unset location is as the paper scale has it.
    const isKept = difference.key === 'seed' || node?.origin === RELEASED || (difference.expected === MISSING && node?.interpolation);
    return !isKept && canAlterResult(difference, configs[name], recipe);
  });
}

/** True if `outer` says all that `inner` does: a replaced plugin takes its options along, and a slot's list its absent members'. */
function covers(outer: Difference, inner: Difference): boolean {
  const [section, key] = [outer, inner].map((each) => each.key.replace(/\.plugin$/, '')) as [string, string];
  return key === section || (isWithin(key, section) && (!holdsSeveral(section) || inner.value === null));
}

/** A key is that of `result`. Another stage's is listed, under `stages.<name>`, unless `result` departs in the same way. */
function departuresIn(recipe: Recipe, configs: Configs, result: string): Difference[] {
  const paper = recipe.composition.paperScale();
  const names = Object.keys(configs);
  const published = differencesFromPaper(Object.assign({}, configs[result]!, { stages: configs })).map((difference) => {
    const [stage = result, key] = splitStageKey(difference.key);
    return { stage, difference: { ...difference, key } };
  });
  const inStage = (name: string): Difference[] => {
    const scaled = paper ? fromPaperScale(recipe, paper, configs, name) : [];
    const stated = published.flatMap(({ stage, difference }) => (stage === name ? difference : []));
    const cited = stated.filter((difference) => canAlterResult(difference, configs[name], recipe));
    const isSaid = (inner: Difference): boolean =>
      scaled.some((outer) => covers(outer, inner)) || cited.some((outer) => covers(outer, inner) && !covers(inner, outer));
    return [...scaled, ...cited.filter((each) => !isSaid(each))];
  };
  const own = inStage(result);
  // Without a paper scale, only its published values tell that a stage is gone.
  const others = [...new Set([...names, ...(paper ? [] : published.map(({ stage }) => stage))])].flatMap((name) => {
    const unlike = name === result ? [] : inStage(name).filter((each) => !own.some((known) => isDeepStrictEqual(known, each)));
    return unlike.map((each) => ({ ...each, key: `stages.${name}.${each.key}` }));
  });
  if (paper?.size === 0) return [{ key: 'scale', value: recipe.scale ?? null, expected: 'paper' }, ...own, ...others];
  return [...(paper ? compare(names, [...paper.keys()], 'stages') : []), ...own, ...others];
}

/** The stages' configs as they are, and then as they were before each resume that changed a stage which had taken steps. */
function* configsOf(recipe: Recipe, changes: Changes): Generator<Configs> {
  let configs: Configs = Object.fromEntries(recipe.stages.map((stage) => [stage.name, shownConfig(recipe, stage)]));
  yield configs;
  const lasting = changes.filter(({ stage, step, key }) => {
    const changed = recipe.stages.find(({ name }) => name === stage);
    return changed !== undefined && !TRACELESS.test(key) && step > stepsBefore(recipe, changed);
  });
  for (const together of Object.values(groupBy(lasting, 'step')).toReversed()) {
    configs = cloneDeep(configs);
    for (const { stage, key, expected } of together.toReversed()) set(configs, [stage, ...key.split('.')], cloneDeep(expected));
    yield configs;
  }
}

const known = new WeakMap<Recipe, Map<string, Difference[]>>();

/** `stage` is the one whose result is the run's. With the run's `lock.changes`, a departure that a resume undid is still one. */
export function departuresOf(recipe: Recipe, { name }: Pick<Stage, 'name'>, changes: Changes = []): Difference[] {
  if (!known.has(recipe)) known.set(recipe, new Map());
  const [memo, id] = [known.get(recipe)!, `${name} ${changes.length}`];
  if (!memo.has(id)) memo.set(id, uniqBy([...configsOf(recipe, changes)].flatMap((configs) => departuresIn(recipe, configs, name)), 'key'));
  return memo.get(id)!;
}

/** A run's opening note: the count, and the first few, led by the model, the env and the plugins. Undefined without departures. */
export function departuresNote(recipe: Recipe, departures: readonly Difference[]): string | undefined {
  if (departures.length === 0) return undefined;
  const isMajor = ({ key }: Difference): number => Number(/^(stages|policy\.(model_name|from_scratch)|\w+\.plugin|\w+)$/.test(key));
  const shown = departures.toSorted((a, b) => isMajor(b) - isMajor(a)).slice(0, SHOWN_AT_START);
  const brief = (value: unknown): string => abridge((typeof value === 'string' ? value : JSON.stringify(value)).replace(/\s+/g, ' '), 40);
  const rest = departures.length - shown.length;
  return [
    `${recipe.name}: this run differs from the paper in ${counted(departures.length, 'setting')}`,
    differencesText(shown.map(({ key, value, expected }) => ({ key, value: brief(value), expected: brief(expected) })), 'here', 'paper'),
    ...(rest > 0 ? [`  and ${rest} more; \`recipe diff <run folder> --paper\` lists all`] : []),
  ].join('\n');
}
