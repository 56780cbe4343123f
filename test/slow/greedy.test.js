// The real model against transformers in float32. The expected values come from test/oracle/greedy.py.
import t from 'tap';
import { agree } from '../support/agree.js';
import { goldenPath, greedy, joined, openPolicy, readJson, requestsFor } from '../support/golden.js';

const { model, maxNewTokens, cases } = readJson(goldenPath('smollm2-greedy.json'));
const column = (rows, key) => rows.map((row) => row[key]);

t.test(`${model} gives transformers' greedy text`, async (t) => {
  // A new adapter changes nothing, and spares the memory of gradients for every weight.
  const policy = await openPolicy(model, { lora: { adapter: { rank: 1, alpha: 1, targetModules: ['q_proj'] } } });
  const prompts = await Promise.all(cases.map(({ messages }) => policy.chat.prompt(messages)));
  t.strictSame(column(prompts, 'tokens'), column(cases, 'prompt'), 'prompts');

  const replies = await policy.generate(requestsFor(prompts), greedy(maxNewTokens));
  t.strictSame(column(replies, 'tokens'), column(cases, 'tokens'), 'tokens');
  t.strictSame(column(replies, 'text'), column(cases, 'text'), 'text');
  const logprobs = column(cases, 'logprobs').flat();
  agree(t, column(replies, 'logprobs').flat(), logprobs, 'log-probabilities while decoding');

  const sequences = cases.map(({ tokens }, at) => ({ prompt: prompts[at], reply: tokens }));
  agree(t, joined(await policy.logprobs(sequences, 'current', { temperature: 1, microBatchSize: 4 })), logprobs, 'scores');
});
