// From PNG files to logits and gradients, at a phone's size. The expected values are transformers', from test/oracle/phone.py.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { decodeImage } from '#core/model/images/image.js';
import { CHUNKS } from '#core/model/layers/memory-options.js';
import { agree, agreeByName } from '../support/agree.js';
import * as golden from '../support/golden.js';

t.setTimeout(600_000);

for (const name of ['qwen3-vl', 'qwen2.5-vl']) {
  t.test(name, { timeout: 300_000 }, async (t) => {
    const path = (...parts) => golden.goldenPath('phone', ...parts);
    const { temperature, entropyCoef, promptTokens, messages, sequence } = golden.readJson(path(name, 'case.json'));
    const parts = { memory: { chunks: CHUNKS }, objective: golden.goldenObjective(entropyCoef) };
    const policy = await golden.openPolicy(path(name), parts);
    const read = async (part) => (part.image ? { ...part, image: await decodeImage(readFileSync(path(part.image))) } : part);
    const prompt = await policy.chat.prompt([{ role: 'user', content: await Promise.all(messages[0].content.map(read)) }]);
    t.equal(prompt.tokens.length, promptTokens);

    // The first token of every reply that there could be gives the whole distribution after the prompt.
    const { shape: [, vocabulary], data } = golden.readTensors(path(name, 'expected.safetensors')).get('logits');
    const row = (at) => golden.logSoftmax(data.subarray(at * vocabulary, (at + 1) * vocabulary), temperature);
    const probes = Array.from({ length: vocabulary }, (_, token) => ({ prompt, reply: [token], weight: 0, advantage: 0 }));
    const { sequences } = await policy.accumulate([{ ...sequence, prompt }, ...probes], { temperature, microBatchSize: 100 });
    const [own, ...others] = sequences.map(({ logprobs }) => logprobs);
    agree(t, golden.joined(others), row(0), 'the distribution after the prompt');
    agree(t, own, sequence.reply.map((token, at) => row(at)[token]), 'the reply');
    const expected = golden.readTensors(path(name, 'expected.safetensors'), 'gradient/');
    agreeByName(t, (await golden.takeGradient(t, policy)).gradient, expected, 'gradient');
  });
}
