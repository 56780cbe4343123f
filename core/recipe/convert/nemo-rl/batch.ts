// NeMo RL's reward scaling, dynamic sampling and handling of overlong replies, which are members of the `batch` slot in a recipe.
import mapValues from 'lodash/mapValues.js';
import type { RecipeConfig } from '../../../../schemas/options.js';
import type { Foreign } from '../foreign-config.js';
import { batchOptions, readShaping, shapingOf } from '../mappings.js';
import { inert, like, mapped, only, unsupported, within, type Row } from '../table.js';

const SCALING = 'grpo.reward_scaling';
const SHAPING = 'grpo.reward_shaping';
const CONTEXT = like('policy.max_total_sequence_length');
const RANGES = { source_min: 0, source_max: 1, target_min: 0, target_max: 1 };

/** The switch of a member of the `batch` slot, the rows that apply while it is on, and the keys that are inert while it is off. */
function member(name: string, flag: string, keys: readonly string[], ...rows: Row[]): Row[] {
  const isOn = (theirs: Foreign): boolean => theirs.flag(flag);
  const write = (ours: RecipeConfig): Record<string, boolean> => ({ [flag]: batchOptions(ours, name) !== undefined });
  return [
    ...only(isOn, { ...mapped({ [flag]: false }, () => ({ [`batch.${name}`]: {} })), write }, rows),
    ...only((theirs) => !isOn(theirs), inert(`${name.replace('_', ' ')} is off`, flag, ...keys)),
  ];
}

/** In the order in which NeMo RL applies them. Its dynamic sampling reads the reward as it was before shaping. */
export const BATCH_ROWS: Row[] = [
  ...member(
    'reward_scaling',
    `${SCALING}.enabled`,
    [SCALING],
    mapped(
      within(SCALING, RANGES),
      (theirs) => ({ 'batch.reward_scaling': mapValues(RANGES, (_, name) => theirs.number(`${SCALING}.${name}`)) }),
      (ours) => within(SCALING, mapValues(RANGES, (_, name) => batchOptions(ours, 'reward_scaling')?.[name])),
    ),
  ),
  ...member(
    'dynamic_sampling',
    'grpo.use_dynamic_sampling',
    ['grpo.dynamic_sampling_max_gen_batches', 'grpo.batch_multiplier'],
    // Each of its rounds is `batch_multiplier` times a step's size.
    mapped(
      { 'grpo.dynamic_sampling_max_gen_batches': 10, 'grpo.batch_multiplier': 1 },
      (theirs) => {
        const rounds = theirs.number('grpo.dynamic_sampling_max_gen_batches') * theirs.number('grpo.batch_multiplier');
        return { 'batch.dynamic_sampling': { max_rounds: Math.ceil(rounds) } };
      },
      (ours) => ({ 'grpo.dynamic_sampling_max_gen_batches': batchOptions(ours, 'dynamic_sampling')?.max_rounds }),
    ),
  ),
  ...member(
    'overlong_shaping',
    `${SHAPING}.enabled`,
    [SHAPING],
    unsupported(`${SHAPING}.stop_properly_penalty_coef`, null, "scaling a truncated reply's reward"),
    mapped(
      within(SHAPING, { max_response_length: CONTEXT, overlong_buffer_length: 128, overlong_buffer_penalty: 1 }),
      (theirs) => {
        const limit = theirs.number(`${SHAPING}.max_response_length`);
        return readShaping(limit, theirs.number(`${SHAPING}.overlong_buffer_length`), theirs.number(`${SHAPING}.overlong_buffer_penalty`));
      },
      (ours) => {
        const { limit, buffer, penalty } = shapingOf(ours) ?? {};
        return within(SHAPING, { max_response_length: limit, overlong_buffer_length: buffer, overlong_buffer_penalty: penalty });
      },
    ),
  ),
  ...member('overlong_filtering', 'grpo.overlong_filtering', []),
];
