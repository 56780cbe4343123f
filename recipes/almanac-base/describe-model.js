// Writes everything in models/almanac-base but the weights. Run it after a change to the almanac's wording, then train the base again.
import { join } from 'node:path';
import { packageRoot } from '#core/base/paths.js';
import { formatToolCalls } from '#core/model/chat/tool-calls.js';
import { NAMES, RELATIONS } from '#plugins/env/almanac/world.js';
import { resultText, searchCall } from '#plugins/env/shared/search/session.js';
import { smallQwen3, wordTokenizer, writeModelFiles } from '../word-tokenizer.js';

const SPECIAL = ['end', 'system', 'user', 'assistant', 'tool'].map((name) => `<|${name}|>`);
const CONTEXT = 512;

const TEMPLATE = `{%- for tool in tools or [] -%}
  {{- 'Tool: ' + tool.function.name -}}
{%- endfor -%}
{%- for message in messages -%}
  {{- '<|' + message.role + '|>' + message.content + ('<|end|>' if message.role == 'assistant' else '') -}}
{%- endfor -%}
{{- '<|assistant|>' if add_generation_prompt else '' -}}
`;

// All that stands between two names is one token, which keeps an episode near 50 tokens.
const [call, callEnd] = formatToolCalls([searchCall('@')]).split('@');
const [result, afterTitle, resultEnd] = resultText([[{ title: '@', text: `${RELATIONS[0]}: @.` }]]).split('@');
const phrases = [
  ...['Tool: search', 'What is ', 'Hops: ', '\n(Title: ', `)\n${RELATIONS[0]}: `, result, afterTitle, resultEnd],
  ...['<think>', call, `</think>\n${call}`, callEnd, '</think><answer>', '</answer>', '</answer><question>What is ', '?</question>'],
  ...RELATIONS.flatMap((relation) => [relation, `the ${relation} of `]),
  ...RELATIONS.slice(1).map((relation) => `, ${relation}: `),
];
const { files, tokens } = wordTokenizer(SPECIAL, [...phrases, ...NAMES], CONTEXT, [...'1234?.']);

await writeModelFiles(process.argv[2] ?? join(packageRoot, 'models', 'almanac-base'), TEMPLATE, {
  ...files,
  'config.json': { ...smallQwen3(tokens, CONTEXT), rope_theta: 300 },
});
