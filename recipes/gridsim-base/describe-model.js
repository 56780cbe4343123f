// Writes everything in models/gridsim-base but the weights. Run it after a change to GridSim's prompt, then train the base again.
import { join } from 'node:path';
import range from 'lodash/range.js';
import { packageRoot } from '#core/base/paths.js';
import { Random } from '#core/base/random.js';
import { formatToolCalls } from '#core/model/chat/tool-calls.js';
import { drawBattery, SMALL_PRICES } from '#plugins/env/gridsim/days.js';
import { RULES, SUBMIT } from '#plugins/env/gridsim/session.js';
import { smallQwen3, wordTokenizer, writeModelFiles } from '../word-tokenizer.js';

const SPECIAL = ['end', 'system', 'user', 'assistant', 'tool'].map((name) => `<|${name}|>`);
const CONTEXT = 4096;

const TEMPLATE = `{%- for tool in tools or [] -%}
  {{- tool.function.name -}}
{%- endfor -%}
{%- for message in messages -%}
  {{- '<|' + message.role + '|>' + message.content -}}
  {{- '<|end|>' if message.role == 'assistant' else '' -}}
{%- endfor -%}
{{- '<|assistant|>' if add_generation_prompt else '' -}}
`;

// One token for each field of a battery with its value, each price and each action. The last of a list also closes it.
const batteries = range(1000).map((index) => drawBattery('small', new Random(index)));
const fields = batteries.flatMap((battery) =>
  Object.entries(battery).map(([name, value], index) => `${index === 0 ? '{"battery": {' : ', '}"${name}": ${value}`),
);
const prices = range(SMALL_PRICES.step, SMALL_PRICES.max + 1, SMALL_PRICES.step).flatMap((price) => [`${price}, `, `${price}]}`]);
const [opening, closing] = formatToolCalls([{ name: SUBMIT.name, arguments: { actions: [0] } }]).split('0');
const actions = range(-2, 3).flatMap((action) => [`${action}, `, `${action}${closing}`]);
const words = [RULES, SUBMIT.name, ...[...new Set(fields)].sort(), '}, "prices": [', ...prices, opening, ...actions];
const { files, tokens } = wordTokenizer(SPECIAL, words, CONTEXT);

await writeModelFiles(process.argv[2] ?? join(packageRoot, 'models', 'gridsim-base'), TEMPLATE, {
  ...files,
  'config.json': { ...smallQwen3(tokens, CONTEXT), rope_theta: 100 },
});
