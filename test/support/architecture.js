// An architecture against transformers and PEFT. The expected values come from test/oracle/models.py.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadPolicy } from '#core/model/policy/load.js';
import { agree, agreeByName } from './agree.js';
import * as golden from './golden.js';
import { logitsOf } from './logits.js';

const { goldenPath, joined } = golden;

/** Adds the tests of the golden checkpoint `name` to `t`. */
export function testArchitecture(t, name) {
  const { entropyCoef } = golden.readJson(goldenPath(name, 'expected', 'cases.json'));

  for (const kind of ['full', 'adapter']) {
    t.test(`${name}, ${kind}`, async (t) => {
      const adapter = kind === 'adapter' ? golden.withAdapter(goldenPath(name, 'adapter')) : {};
      const parts = await golden.policyParts(goldenPath(name), { ...adapter, objective: golden.goldenObjective(entropyCoef) });
      const policy = await loadPolicy(parts);
      const { expected, prompts, sequences } = await golden.goldenCases(name, policy.chat);
      const file = goldenPath(name, 'expected', `${kind}.safetensors`);
      const { shape, data: logits } = golden.readTensors(file).get('logits');
      t.same(prompts.map(({ tokens }) => tokens), expected.prompts.map(({ tokens }) => tokens), 'prompts');
      agree(t, await logitsOf(parts, sequences), logits, 'logits');

      const pass = { temperature: expected.temperature, microBatchSize: sequences.length };
      const chosen = (token, row) => golden.logSoftmax(logits.subarray(row * shape[1], (row + 1) * shape[1]), pass.temperature)[token];
      const logprobs = sequences.flatMap(({ reply }) => reply).map(chosen);
      agree(t, joined(await policy.logprobs(sequences, 'current', pass)), logprobs, 'scores');

      const result = await policy.accumulate(sequences, pass);
      agree(t, joined(result.sequences.map((sequence) => sequence.logprobs)), logprobs, 'log-probabilities while training');
      agree(t, [result.loss], [expected[kind].loss], 'loss');
      agreeByName(t, (await golden.takeGradient(t, policy)).gradient, golden.readTensors(file, 'gradient/'), 'gradient');

      const replies = await policy.generate(golden.requestsFor(prompts), golden.greedy(expected.maxNewTokens));
      const column = (rows, key) => rows.map((row) => row[key]);
      t.same(column(replies, 'tokens'), column(expected[kind].greedy, 'tokens'), 'greedy replies');
      agree(t, column(replies, 'logprobs').flat(), column(expected[kind].greedy, 'logprobs').flat(), 'log-probabilities while decoding');
    });
  }

  t.test(`${name}, with config.json as transformers 5 writes it`, async (t) => {
    const dir = golden.copyCheckpoint(t, name);
    copyFileSync(join(dir, 'config.v5.json'), join(dir, 'config.json'));
    const parts = await golden.policyParts(dir);
    const { sequences } = await golden.goldenCases(name, (await loadPolicy(parts)).chat);
    const { data } = golden.readTensors(goldenPath(name, 'expected', 'full.safetensors')).get('logits');
    agree(t, await logitsOf(parts, sequences), data, 'logits');
  });
}
