// A file of prompts and answers as an env of one turn.
import max from 'lodash/max.js';
import partition from 'lodash/partition.js';
import { definePlugin, InputError, messageOf, Random, type Env, type EnvSession, type Task, type TaskSplits } from 'recipe-rl';
import { BadRows, checkExists, checkPattern } from 'recipe-rl/env';
import { matchesAny } from 'recipe-rl/plugins/shared/data/answers.js';
import { lastUserText, loadMessages } from 'recipe-rl/plugins/shared/data/chat.js';
import type { DatasetOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/dataset.schema.json' with { type: 'json' };
import { aliasesOf, readExamples, type Example, type ExampleData } from './examples.js';

/** A row's split depends on its prompt alone, so neither a new seed nor new rows move a test row into training. */
async function splitsOf(options: DatasetOptions): Promise<TaskSplits> {
  const { train_file, val_file, test_file, test_fraction } = options;
  const bad = new BadRows();
  const rows = train_file === null ? [] : await readExamples(train_file, options, bad);
  const validation = val_file === null ? undefined : await readExamples(val_file, options, bad);
  if (test_file !== null) return bad.checked({ train: rows, validation, test: await readExamples(test_file, options, bad) });
  const drawOf = ({ id }: Task): number => new Random('dataset split', id).next();
  // A few prompts can all fall in the test share by chance. Then the one nearest to its edge is trained on.
  const edge = test_fraction < 1 ? Math.min(test_fraction, max(rows.map(drawOf)) ?? 0) : 1;
  const [test, train] = partition(rows, (row) => drawOf(row) < edge);
  return bad.checked({ train, validation, test });
}

async function openSession({ messages, tools, answers, demonstration }: Example, place: string): Promise<EnvSession> {
  const loaded = await loadMessages(messages).catch((error: unknown) => {
    throw new InputError(`${place}  ${messageOf(error)}`);
  });
  const first = { instruction: lastUserText(messages), messages: loaded, ...(tools && { tools }) };
  return {
    first,
    step: async () => ({ observation: first, over: true }),
    async verdict({ ending, reply = '' }) {
      const goal = ending === 'done' && matchesAny(reply, answers, 'exact');
      return { goal, progress: Number(goal), sideEffects: [], facts: { answers } };
    },
    ...(demonstration !== null && { expert: async () => ({ role: 'assistant', content: demonstration }) as const }),
  };
}

export default definePlugin({
  slot: 'env',
  name: 'dataset',
  schema,
  check(options: DatasetOptions, context) {
    const { config, key, error, noEffect } = context;
    const at = (...names: (keyof DatasetOptions)[]): string[] => names.map((name) => `${key}.${name}`);
    checkPattern(options.answer_pattern, 'answer_pattern', context);
    if (options.train_file === null && options.test_file === null) error([key], 'env dataset has no file', `set ${key}.train_file`);
    if (options.test_file !== null) noEffect(at('test_fraction'), at('test_file'), 'the test rows have a file of their own');
    if (options.template !== null) noEffect(at('prompt_field'), at('template'), 'the template names the fields');
    if (options.answer_field !== null) return;
    noEffect(at('answer_pattern'), at('answer_field'), 'the rows have no answers');
    const needing = config.objective.plugin === 'sft' ? 'objective' : 'reward';
    if (!['sft', 'success', 'exact_match', 'math'].includes(String(config[needing].plugin))) return;
    const message = `${needing} ${config[needing].plugin} needs answers, but ${key}.answer_field is null`;
    error([...at('answer_field'), needing], message, 'name the field, or train by grpo with reward=pattern or reward=function');
  },
  create(options: DatasetOptions): Env {
    checkExists('env.train_file', options.train_file);
    checkExists('env.val_file', options.val_file);
    checkExists('env.test_file', options.test_file);
    return {
      observes: ['messages'],
      actions: [],
      maxParallel: Infinity,
      waits: false,
      offline: true,
      tasks: () => splitsOf(options),
      aliases: (task) => aliasesOf(task, options),
      reset: ({ data, place }) => openSession((data as ExampleData).$example, place!),
    };
  },
});
