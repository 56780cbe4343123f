import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '#core/base/paths.js';
import { configOf } from './fake-trainer.js';
import { optionsOf } from './plugin-options.js';

export async function startedEnv(t, plugin, options, grpo = {}) {
  const env = plugin.create(optionsOf(plugin, options), { config: configOf({ grpo }), key: 'env' });
  t.teardown(() => env.dispose());
  await env.start();
  return env;
}

/** Writes a copy of tiny-llama whose chat template names the tools, and gives its folder. */
export function writeToolModel(dir) {
  const [model, config] = [join(dir, 'model'), join(dir, 'model/tokenizer_config.json')];
  cpSync(join(packageRoot, 'models/tiny-llama'), model, { recursive: true });
  const { chat_template, ...rest } = JSON.parse(readFileSync(config, 'utf8'));
  const tools = '{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}';
  writeFileSync(config, JSON.stringify({ ...rest, chat_template: tools + chat_template }));
  return model;
}

/** What the model read after each of its turns but the last. */
export const resultsOf = ({ turns }) => turns.slice(1).flatMap(({ observation }) => observation.results ?? observation.text);
