import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { withDeadline } from '../../core/browser/deadline.js';
import { checkExists } from '../../core/data/checks.js';
import { answersOf, type Answer } from '../../core/data/matching.js';
import { InputError, messageOf } from '../../core/errors.js';
import { definePlugin } from '../../core/plugin/define.js';
import type { Episode, Json, Score, Verdict } from '../../core/train/types.js';
import type { FunctionOptions } from '../../schemas/options.js';
import schema from '../../schemas/reward/function.schema.json' with { type: 'json' };

type RewardFunction = (given: { reply: string; answers: readonly Answer[]; row: Json; episode: Episode; verdict: Verdict }) => unknown;

async function load({ file, name }: FunctionOptions): Promise<RewardFunction> {
  const exported = (await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    throw new InputError(`reward.file ${file} cannot be loaded: ${messageOf(error)}\n  it must be a JavaScript module, such as reward.mjs`);
  })) as Record<string, unknown>;
  if (typeof exported[name] === 'function') return exported[name] as RewardFunction;
  const others = Object.keys(exported).filter((each) => typeof exported[each] === 'function');
  const remedy = others.length > 0 ? `set reward.name to one of: ${others.join(', ')}` : 'write export default ({ reply, answers }) => …';
  throw new InputError(`${file} exports no function named ${name}\n  ${remedy}`);
}

function scoreOf(result: unknown, { file, success_from }: FunctionOptions): Score {
  const {
    value,
    success,
    terms = {},
  } = (typeof result === 'object' && result !== null ? result : { value: result }) as Record<string, unknown>;
  if (typeof value !== 'number' && typeof value !== 'boolean') {
    throw new Error(`${file} returned ${inspect(result, { breakLength: Infinity })}, but must return a number, a boolean or {value}`);
  }
  if (typeof terms !== 'object' || terms === null || !Object.values(terms).every(Number.isFinite)) {
    throw new Error(`${file} returned ${inspect(result, { breakLength: Infinity })}, but its terms must be an object of numbers`);
  }
  const reached = typeof value === 'boolean' ? value : value >= success_from;
  return { value: Number(value), success: Boolean(success ?? reached), terms: terms as Score['terms'] };
}

export default definePlugin({
  slot: 'reward',
  name: 'function',
  schema,
  create(options: FunctionOptions) {
    checkExists('reward.file', options.file);
    let reward: RewardFunction;
    return {
      async start() {
        reward = await load(options);
      },
      async score(episode, verdict) {
        const given = {
          reply: episode.turns.at(-1)?.reply.text ?? '',
          answers: answersOf(verdict),
          row: episode.task.data,
          episode,
          verdict,
        };
        return scoreOf(await withDeadline(Promise.resolve(reward(given)), options.timeout * 1000, options.file), options);
      },
    };
  },
});
