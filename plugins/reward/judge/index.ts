// `reward=judge`: a model grades each episode by the user's rubric, or ranks each training group.
import groupBy from 'lodash/groupBy.js';
import { definePlugin, InputError, messageOf, type Ending, type Episode, type Json, type Score } from 'recipe-rl';
import { checkExists, readUserText } from 'recipe-rl/env';
import { scoredInBatches, type Outcome } from 'recipe-rl/plugins/reward/shared/batched.js';
import { isTraining } from 'recipe-rl/plugins/reward/shared/progress.js';
import { columnsOf, completionMessages, promptMessages } from 'recipe-rl/plugins/reward/shared/transcript.js';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import type { JudgeOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/judge.schema.json' with { type: 'json' };
import { JudgeClient, type Ask } from './client.js';
import { questionOf, type Attempt } from './prompt.js';
import { standings, type Standing } from './ranking.js';

/** Of the judge's reply, this much is kept with each episode. */
const EXPLANATION_CHARACTERS = 2000;

const NOTES: Readonly<Partial<Record<Ending, string>>> = {
  abort: 'The model gave up.',
  step_limit: 'The model ran out of turns.',
  loop: 'The model was stopped for repeating itself.',
  truncated: 'The last reply was cut off at the limit on its length.',
  unparseable: 'The last reply was not in a form that could be carried out.',
};

function attemptOf(episode: Episode, { fields }: JudgeOptions, key: string): Attempt {
  const known = { ...episode.verdict?.facts, ...columnsOf(episode) };
  const reference = fields.map((name): [string, Json] => {
    const value = valueAt({ value: known }, name);
    if (value === undefined) throw new Error(`${key}.fields names ${name}, but row and verdict have ${Object.keys(known).join(', ')}`);
    return [name, value];
  });
  return {
    task: promptMessages(episode),
    ...(fields.length > 0 && { reference: Object.fromEntries(reference) }),
    transcript: completionMessages(episode),
    note: NOTES[episode.ending],
  };
}

function scoreOf({ rank, grade, reply, position }: Standing, isRanked: boolean, { success_from }: JudgeOptions): Score {
  const reasons = reply.split('</think>').at(-1)!.trim().slice(-EXPLANATION_CHARACTERS);
  const success = grade >= success_from;
  if (!isRanked) return { value: grade, success, terms: { grade }, formula: 'grade', explanation: reasons };
  const explanation = `(this is attempt ${position + 1}) ${reasons}`;
  return { value: rank, success, terms: { rank, grade }, formula: 'rank', explanation };
}

export default definePlugin({
  slot: 'reward',
  name: 'judge',
  schema,
  check({ rubric, rubric_file, mode }: JudgeOptions, { key, error, noEffect }) {
    const [text, file] = [`${key}.rubric`, `${key}.rubric_file`];
    if (rubric === null && rubric_file === null) error([key], 'reward judge has no rubric', `set ${text} or ${file}`);
    if (rubric !== null && rubric_file !== null) error([text, file], `both ${text} and ${file} are set`, 'keep one of them');
    if (mode === 'score') noEffect([`${key}.orders`], [`${key}.mode`], 'each episode is graded alone');
  },
  create(options: JudgeOptions, { key }) {
    checkExists(`${key}.rubric_file`, options.rubric_file);
    const client = new JudgeClient(options, key);
    let rubric = options.rubric ?? '';

    /** A ranking that lacks one of its orders would be biased, so a failure masks the whole group. */
    async function judge(episodes: readonly Episode[], isRanked: boolean, ask: Ask): Promise<[Episode, Outcome][]> {
      try {
        const attempts = episodes.map((episode) => attemptOf(episode, options, key));
        const found = await standings(attempts, options.orders, (shown) => ask(questionOf(rubric, shown)));
        return episodes.map((episode, index) => [episode, scoreOf(found[index]!, isRanked, options)]);
      } catch (error) {
        if (error instanceof InputError) throw error;
        return episodes.map((episode) => [episode, new Error(messageOf(error))]);
      }
    }

    return {
      ...scoredInBatches(async (episodes, warn) => {
        const ask = client.asker(warn);
        // Ranks always average a half, so they could not show an evaluation's gain.
        const isRanked = options.mode === 'rank' && episodes.every(isTraining);
        const sets = isRanked ? Object.values(groupBy(episodes, 'group')) : episodes.map((episode) => [episode]);
        return new Map((await Promise.all(sets.map((set) => judge(set, isRanked, ask)))).flat());
      }),
      async start() {
        if (options.rubric_file !== null) rubric = (await readUserText(options.rubric_file)).replace(/\r\n?/g, '\n');
        if (rubric.trim() === '') throw new InputError(`${options.rubric_file} is empty\n  write in it what makes an episode good`);
        await client.start();
      },
      dispose: async () => client.close(),
    };
  },
});
