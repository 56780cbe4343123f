// A file of prompts and answers as an env of one turn.
import { definePlugin, InputError, messageOf, type Env, type EnvSession } from 'recipe-rl';
import { checkPattern } from 'recipe-rl/env';
import { aliasesOf, readExamples, type Example, type ExampleData } from 'recipe-rl/plugins/env/shared/examples.js';
import { checkRowFiles, rowSplits } from 'recipe-rl/plugins/env/shared/row-splits.js';
import { matchesAny } from 'recipe-rl/plugins/shared/data/answers.js';
import { lastUserText, loadMessages } from 'recipe-rl/plugins/shared/data/chat.js';
import type { DatasetOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/dataset.schema.json' with { type: 'json' };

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
    checkRowFiles(options);
    return {
      observes: ['messages'],
      actions: [],
      maxParallel: Infinity,
      waits: false,
      offline: true,
      tasks: () => rowSplits(options, (file, bad) => readExamples(file, options, bad)),
      aliases: (task) => aliasesOf(task, options),
      reset: ({ data, place }) => openSession((data as ExampleData).$example, place!),
    };
  },
});
