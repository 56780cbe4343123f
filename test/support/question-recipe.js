import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import merge from 'lodash/merge.js';
import { stringify } from 'yaml';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';

export const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: builtins });

/** Writes a file of JSON lines, and gives its path. */
export function writeRows(dir, name, rows) {
  writeFileSync(join(dir, name), rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return join(dir, name);
}

export const questions = (...numbers) => numbers.map((number) => ({ prompt: `What is ${number} + 7?`, answer: `${number + 7}` }));

/** A recipe that takes one step on a file of questions, with a reward that goes by the rollout's number. Gives its path. */
export function writeQuestionRecipe(dir, keys = {}) {
  writeFileSync(join(dir, 'odd.mjs'), 'export const odd = (number) => number % 2;\n');
  writeFileSync(join(dir, 'reward.mjs'), "import { odd } from './odd.mjs';\nexport default ({ episode }) => odd(episode.rollout);\n");
  const files = {
    train_file: writeRows(dir, 'train.jsonl', questions(1, 2, 3, 4)),
    test_file: writeRows(dir, 'test.jsonl', questions(5, 6, 7)),
  };
  const recipe = {
    recipe: 1,
    grpo: { max_num_steps: 1, num_prompts_per_step: 2, num_generations_per_prompt: 2 },
    policy: { model_name: 'bundled:tiny-llama', generation: { max_new_tokens: 2 } },
    env: { plugin: 'dataset', ...files },
    agent: 'chat',
    reward: { plugin: 'function', file: join(dir, 'reward.mjs') },
    guard: [],
    backend: { plugin: 'onnx', device: 'cpu', threads: 1 },
  };
  writeFileSync(join(dir, 'questions.yaml'), stringify(merge(recipe, keys)));
  return join(dir, 'questions.yaml');
}
