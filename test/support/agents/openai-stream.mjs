// An agent on the `openai` package: streamed chat completions, with a tool that looks names up in the row's passages.
import { json } from 'node:stream/consumers';
import OpenAI from 'openai';

const { question, passages } = await json(process.stdin);
const search = {
  name: 'search',
  description: 'Looks up a name.',
  parameters: { type: 'object', properties: { query_list: { type: 'array', items: { type: 'string' } } } },
  parse: JSON.parse,
  function: (given) => passages[given?.query_list?.[0]] ?? 'No passage matches.',
};
const runner = new OpenAI().chat.completions.runTools({
  model: 'gpt-5',
  temperature: 0,
  stream: true,
  messages: [{ role: 'user', content: question }],
  tools: [{ type: 'function', function: search }],
});
const reply = (await runner.finalContent()) ?? '';
console.log(JSON.stringify({ answer: /<answer>(.*)<\/answer>/.exec(reply)?.[1] ?? '' }));
