import type { Foreign } from '../foreign.js';
import { NEVER, readShaping, shapingOf } from '../settings.js';
import { type Framework, type Row, inert, mapped, only, unsupported } from '../table.js';

// The DAPO trainer is that of recipe/dapo, as it was when it left verl's repository in January 2026.

const FILTER = 'algorithm.filter_groups';
const KWARGS = 'reward_model.reward_kwargs';
/** The reward loop reads the first, and the DAPO trainer's own reward manager the second. */
const [LOOP_BUFFER, TRAINER_BUFFER] = [`${KWARGS}.overlong_buffer_cfg`, 'reward_model.overlong_buffer'];
/** Whether each metric of the filter includes the length penalty. */
const IS_SHAPED: Readonly<Record<string, boolean>> = { acc: false, score: false, seq_reward: true, seq_final_reward: true };
const OTHER_MANAGER = 'the length penalty of a reward manager other than dapo';

const stepSize = (theirs: Foreign): number => theirs.number('data.train_batch_size');
const filters = (theirs: Foreign): boolean => theirs.flag(`${FILTER}.enable`);
const filtersShaped = (theirs: Foreign): boolean => IS_SHAPED[String(theirs.value(`${FILTER}.metric`))] === true;

function bufferOf(theirs: Foreign): string | undefined {
  if (theirs.value('reward_model.reward_manager') !== 'dapo') return undefined;
  return [LOOP_BUFFER, TRAINER_BUFFER].find((key) => theirs.flag(`${key}.enable`));
}

// It is not exported, since verl's main trainer would ignore it.
const SAMPLING = mapped(
  { [`${FILTER}.enable`]: false, [`${FILTER}.metric`]: null, [`${FILTER}.max_num_gen_batches`]: 0, 'data.gen_batch_size': stepSize },
  (theirs) => {
    theirs.choice(`${FILTER}.metric`, 'metric', IS_SHAPED);
    const prompts = theirs.number(`${FILTER}.max_num_gen_batches`) * theirs.number('data.gen_batch_size');
    return { 'batch.dynamic_sampling': { max_rounds: prompts > 0 ? Math.ceil(prompts / stepSize(theirs)) : NEVER } };
  },
);

function shaping(buffer: string, limit: string): Row[] {
  const keys = ['enable', 'len', 'penalty_factor'].map((name) => `${buffer}.${name}`);
  const read: Row['read'] = (theirs) => {
    const factor = `${buffer}.penalty_factor`;
    if (!theirs.has(factor)) theirs.refuse(factor, 'a length penalty without a size', '1');
    return readShaping(theirs.number(limit), theirs.number(`${buffer}.len`), theirs.number(factor));
  };
  return only((theirs) => bufferOf(theirs) === buffer, { fate: 'mapped', keys: buffer === LOOP_BUFFER ? [...keys, limit] : keys, read });
}

/** In the order in which the `batch` plugins are to act. */
export const DAPO_ROWS: Row[] = [
  ...only((theirs) => filters(theirs) && !filtersShaped(theirs), SAMPLING),
  ...shaping(LOOP_BUFFER, `${KWARGS}.max_resp_len`),
  ...shaping(TRAINER_BUFFER, 'data.max_response_length'),
  ...only((theirs) => filters(theirs) && filtersShaped(theirs), SAMPLING),
  unsupported('data.gen_batch_size', stepSize, 'playing another number of prompts than a step takes, without a filter'),
  ...only(
    (theirs) => !bufferOf(theirs),
    [LOOP_BUFFER, TRAINER_BUFFER].map((key) => unsupported(`${key}.enable`, false, OTHER_MANAGER)),
  ),
  {
    ...inert('it is off, or changes no reward', FILTER, LOOP_BUFFER, TRAINER_BUFFER),
    write: (ours) => {
      const shaped = shapingOf(ours);
      if (!shaped) return {};
      const overlong_buffer_cfg = { enable: true, len: shaped.buffer, penalty_factor: shaped.penalty, log: false };
      return { 'reward_model.reward_manager': 'dapo', [KWARGS]: { max_resp_len: shaped.limit, overlong_buffer_cfg } };
    },
  },
];

export const DAPO_DEPARTURES: Framework['departures'] = [
  [filters, `Only verl's DAPO trainer reads ${FILTER}; if the original ran with main_ppo, remove batch.dynamic_sampling.`],
  [
    (theirs) => filters(theirs) && theirs.value(`${FILTER}.metric`) === 'acc',
    "verl drops the groups whose acc is all equal; a recipe's dynamic sampling compares the rewards.",
  ],
  [
    (theirs) => bufferOf(theirs) === TRAINER_BUFFER && theirs.value('reward_model.use_reward_loop') === true,
    `verl's reward loop reads only ${LOOP_BUFFER}, so the original may have had no length penalty.`,
  ],
];
