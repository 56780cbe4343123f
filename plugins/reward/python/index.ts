// `reward=python`: TRL's reward functions, unchanged. They get a whole batch in one call, in python/recipe_reward.py.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import { definePlugin, InputError, messageOf, type Episode, type Score, type ScoreContext } from 'recipe-rl';
import { asInputError, Bridge, checkExists, interpreter, PYTHON_DIR, type PythonProcess } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import { scoredInBatches, type Outcome } from 'recipe-rl/plugins/reward/shared/batched.js';
import { stepsBefore } from 'recipe-rl/plugins/reward/shared/progress.js';
import { weightedSum } from 'recipe-rl/plugins/reward/shared/weighted.js';
import type { PythonRewardOptions, RecipeConfig } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/python.schema.json' with { type: 'json' };
import { byColumn, trlColumns } from './batch.js';

/** A module may load a model of its own. */
const LOAD_SECONDS = 600;
/** Each may have taken the whole time limit, so a batch's other groups are given up after this many lost processes in a row. */
const MOST_LOSSES = 3;

interface Reply {
  /** For each function, a value for each episode. An infinite one is text. */
  readonly rewards: readonly (readonly (number | string | null)[])[];
  readonly metrics: Readonly<Record<string, number>>;
  /** Parameters that no column filled. */
  readonly absent: readonly string[];
}

/** None adds nothing, and the other weights stay as they are. */
function outcomeOf({ rewards, metrics }: Reply, index: number, options: PythonRewardOptions): Outcome {
  const { functions, weights, success_of, success_from } = options;
  const all = functions.map((name, at) => ({ name, weight: weights?.[at] ?? 1, value: rewards[at]![index]! }));
  const infinite = all.find(({ value }) => typeof value === 'string');
  if (infinite) return new Error(`${infinite.name} returned ${infinite.value}`);
  const terms = all.filter((term): term is typeof term & { value: number } => term.value !== null);
  if (terms.length === 0) return new Error(`every function of ${options.file} returned None`);
  const deciding = terms.find(({ name }) => success_of === null || name === success_of);
  const total = weightedSum(terms);
  const logged = Object.entries(metrics).filter(([name]) => !functions.includes(name));
  const success = deciding !== undefined && deciding.value >= success_from;
  return { ...total, terms: { ...total.terms, ...Object.fromEntries(logged) }, success } satisfies Score;
}

class RewardFunctions {
  private readonly bridge: Bridge;
  private readonly inOrder = limiter(1);
  private python: PythonProcess | undefined;
  private source: string | undefined;

  constructor(
    private readonly options: PythonRewardOptions,
    private readonly config: RecipeConfig,
    private readonly key: string,
  ) {
    const script = join(PYTHON_DIR, 'recipe_reward.py');
    const program = { name: `reward ${options.file}`, python: interpreter(options.python), pythonKey: `${key}.python`, script };
    const params = { file: resolve(options.file), names: options.functions, key };
    this.bridge = new Bridge(program, params, Math.max(options.timeout, LOAD_SECONDS));
  }

  async connect(): Promise<PythonProcess> {
    if (this.python?.alive) return this.python;
    const { file } = this.options;
    const source = readFileSync(file, 'utf8');
    if ((this.source ??= source) !== source) throw new InputError(`${file} has changed during the run, and must be loaded again`);
    return (this.python = (await this.bridge.connect().catch(asInputError)).python);
  }

  /** One bad completion should not cost the whole batch. A group stays whole, since a function may compare its members. */
  scoreAll(episodes: readonly Episode[], warn: ScoreContext['warn']): Promise<Map<Episode, Outcome>> {
    return this.inOrder(async () => {
      const groups = Object.values(groupBy(episodes, 'group'));
      const whole = await this.call(episodes, warn);
      if (!(whole instanceof Error)) return new Map(whole);
      const outcomes = new Map<Episode, Outcome>(episodes.map((episode) => [episode, whole]));
      let losses = 0;
      for (const group of groups.length > 1 ? groups : []) {
        const result = await this.call(group, warn);
        for (const [episode, outcome] of result instanceof Error ? group.map((each) => [each, result] as const) : result) {
          outcomes.set(episode, outcome);
        }
        losses = this.python!.alive ? 0 : losses + 1;
        if (losses === MOST_LOSSES) break;
      }
      if (groups.length > 1) warn('batch', `a call on a whole batch failed, so each group was scored alone\n  ${whole.message}`);
      return outcomes;
    });
  }

  dispose(): Promise<void> {
    return this.bridge.dispose();
  }

  private async call(episodes: readonly Episode[], warn: ScoreContext['warn']): Promise<[Episode, Outcome][] | Error> {
    const { options, config: { env, grpo }, key } = this;
    const columns = trlColumns(episodes, options.conversational, String(env.prompt_field ?? 'prompt'));
    const facts = byColumn(episodes.map(({ verdict }) => verdict?.facts ?? {}));
    const state = { global_step: stepsBefore(episodes[0]!, grpo.max_num_steps), max_steps: grpo.max_num_steps };
    const python = await this.connect();
    try {
      const reply = await python.call<Reply>('score', { columns, facts, state }, options.timeout);
      for (const name of reply.absent) warn(`column ${name}`, `${options.file} got None for ${name}, which no row of a batch has`);
      return episodes.map((episode, index) => [episode, outcomeOf(reply, index, options)]);
    } catch (error) {
      if (!python.alive) warn('restart', `${options.file} lost its process, and is loaded again without the state that it kept`);
      const message = messageOf(error);
      const isText = typeof columns.completions![0] === 'string';
      const isOtherForm = (isText ? /string indices must be|'str' object has no/ : /got 'list'|'list' object has no/).test(message);
      const hint = `\n  if it expects ${isText ? 'messages' : 'texts'}, set ${key}.conversational=${isText}`;
      return new Error(isOtherForm ? message + hint : message);
    }
  }
}

export default definePlugin({
  slot: 'reward',
  name: 'python',
  schema,
  check({ functions, weights, success_of }: PythonRewardOptions, { key, error }) {
    const listed = `${key}.functions lists ${functions.join(', ')}`;
    if (weights && weights.length !== functions.length) error([`${key}.weights`], `${key}.weights must have one for each function`, listed);
    if (success_of !== null && !functions.includes(success_of)) error([`${key}.success_of`], `${key}.success_of names no function`, listed);
  },
  create(options: PythonRewardOptions, { config, key }) {
    checkExists(`${key}.file`, options.file);
    const functions = new RewardFunctions(options, config, key);
    return {
      ...scoredInBatches((episodes, warn) => functions.scoreAll(episodes, warn)),
      start: async () => void (await functions.connect()),
      dispose: () => functions.dispose(),
    };
  },
});
