// DAPO's group filter and length penalty. verl's main trainer has both; configs written for its former DAPO trainer name them differently.
import type { RecipeConfig } from '../../../../schemas/options.js';
import type { Foreign } from '../foreign-config.js';
import { batchOptions, NEVER, readShaping, shapingOf } from '../mappings.js';
import { cluster, inert, mapped, only, unsupported, type Departure, type Row, type Settings } from '../table.js';
import { hasV1Trainer, isBefore08 } from './releases.js';

const FILTER = 'algorithm.filter_groups';
const [MANAGER, FORMER_MANAGER] = ['reward.reward_manager.name', 'reward_model.reward_manager'];
const [KWARGS, FORMER_KWARGS] = ['reward.reward_kwargs', 'reward_model.reward_kwargs'];
const BUFFER = `${KWARGS}.overlong_buffer_cfg`;
const TRAINER_BUFFER = 'reward_model.overlong_buffer';
/** Each place where a config may hold the length penalty, with the key of the length at which the penalty is whole. */
const LIMITS: Readonly<Record<string, string>> = {
  [BUFFER]: `${KWARGS}.max_resp_len`,
  [`${FORMER_KWARGS}.overlong_buffer_cfg`]: `${FORMER_KWARGS}.max_resp_len`,
  [TRAINER_BUFFER]: 'data.max_response_length',
};
const BUFFERS = Object.keys(LIMITS);
/** Whether each metric of the filter includes the length penalty. */
const IS_SHAPED: Readonly<Record<string, boolean>> = { reward: true, acc: false, score: false, seq_reward: true, seq_final_reward: true };
const OTHER_MANAGER = 'the length penalty of a reward manager other than dapo';

const stepSize = (theirs: Foreign): number => theirs.number('data.train_batch_size');
const roundSize = (theirs: Foreign): number => theirs.numberOrNull('data.gen_batch_size') ?? stepSize(theirs);
const filters = (theirs: Foreign): boolean => theirs.flag(`${FILTER}.enable`);
const filtersShaped = (theirs: Foreign): boolean => IS_SHAPED[String(theirs.value(`${FILTER}.metric`))] === true;

function bufferOf(theirs: Foreign): string | undefined {
  if (![MANAGER, FORMER_MANAGER].some((key) => theirs.value(key) === 'dapo')) return undefined;
  return BUFFERS.find((key) => theirs.flag(`${key}.enable`));
}

const SAMPLING = mapped(
  { [`${FILTER}.enable`]: false, [`${FILTER}.metric`]: 'reward', [`${FILTER}.max_num_gen_batches`]: 0, 'data.gen_batch_size': null },
  (theirs) => {
    theirs.choice(`${FILTER}.metric`, 'metric', IS_SHAPED);
    const prompts = theirs.number(`${FILTER}.max_num_gen_batches`) * roundSize(theirs);
    return { 'batch.dynamic_sampling': { max_rounds: prompts > 0 ? Math.ceil(prompts / stepSize(theirs)) : NEVER } };
  },
);

function shaping(buffer: string): Row[] {
  const limit = LIMITS[buffer]!;
  const keys = ['enable', 'len', 'penalty_factor'].map((name) => `${buffer}.${name}`);
  const read: Row['read'] = (theirs) => {
    const factor = `${buffer}.penalty_factor`;
    if (!theirs.has(factor)) theirs.refuse(factor, 'a length penalty without a size', '1');
    return readShaping(theirs.number(limit), theirs.number(`${buffer}.len`), theirs.number(factor));
  };
  return only((theirs) => bufferOf(theirs) === buffer, { fate: 'mapped', keys: buffer === TRAINER_BUFFER ? keys : [...keys, limit], read });
}

function writeFilter(ours: RecipeConfig): Settings {
  if (!batchOptions(ours, 'dynamic_sampling')) return {};
  const order = Object.keys(ours.batch);
  // The dapo manager reports the reward before its penalty as acc.
  const metric = order.indexOf('overlong_shaping') > order.indexOf('dynamic_sampling') ? 'acc' : 'reward';
  return { [`${FILTER}.enable`]: true, [`${FILTER}.metric`]: metric };
}

function writeShaping(ours: RecipeConfig): Settings {
  const shaped = shapingOf(ours);
  if (!shaped) return {};
  const overlong_buffer_cfg = { enable: true, len: shaped.buffer, penalty_factor: shaped.penalty, log: false };
  return { [MANAGER]: 'dapo', [KWARGS]: { max_resp_len: shaped.limit, overlong_buffer_cfg } };
}

/** In the order in which the `batch` plugins are to act. */
export const DAPO_ROWS: Row[] = [
  ...only((theirs) => filters(theirs) && !filtersShaped(theirs), SAMPLING),
  ...BUFFERS.flatMap(shaping),
  ...only((theirs) => filters(theirs) && filtersShaped(theirs), SAMPLING),
  ...only(
    (theirs) => hasV1Trainer(theirs) && stepSize(theirs) % roundSize(theirs) === 0,
    cluster('how many prompts are fetched at once', 'data.gen_batch_size'),
  ),
  unsupported('data.gen_batch_size', stepSize, 'sampling another number of prompts than a step takes, without a filter'),
  cluster('how many prompts are fetched at once', `${FILTER}.max_inflight_gen_batches`),
  ...only(
    (theirs) => !bufferOf(theirs),
    BUFFERS.map((key) => unsupported(`${key}.enable`, false, OTHER_MANAGER)),
  ),
  { ...inert('it is off, or changes no reward', FILTER, ...BUFFERS), write: (ours) => ({ ...writeFilter(ours), ...writeShaping(ours) }) },
];

function usesFormerKeys(theirs: Foreign): boolean {
  const buffer = bufferOf(theirs);
  return buffer !== undefined && (buffer !== BUFFER || theirs.value(MANAGER) !== 'dapo');
}

export const DAPO_DEPARTURES: readonly Departure[] = [
  [
    (theirs) => filters(theirs) && !hasV1Trainer(theirs),
    `Before 0.9, and with trainer.use_v1=false, main_ppo ignores ${FILTER}; if the original ran so, remove batch.dynamic_sampling.`,
  ],
  [
    (theirs) => filters(theirs) && hasV1Trainer(theirs) && theirs.number(`${FILTER}.max_num_gen_batches`) > 0,
    'main_ppo ignores max_num_gen_batches and samples until a step is full; the recipe stops at batch.dynamic_sampling.max_rounds.',
  ],
  [
    (theirs) => filters(theirs) && theirs.value(`${FILTER}.metric`) === 'acc',
    "verl drops the groups whose acc is all equal; a recipe's dynamic sampling compares the rewards.",
  ],
  [
    (theirs) => usesFormerKeys(theirs) && !isBefore08(theirs),
    `Since 0.9, main_ppo reads only ${MANAGER} and ${KWARGS}, so the original may have had no length penalty.`,
  ],
  [
    (theirs) => bufferOf(theirs) === TRAINER_BUFFER && theirs.value('reward_model.use_reward_loop') === true,
    `verl's reward loop does not read ${TRAINER_BUFFER}, so the original may have had no length penalty.`,
  ],
];
