import { join } from 'node:path';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { Random } from '#core/base/random.js';
import { agree } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';

const { goldenPath, greedy, joined, requestsFor } = golden;

async function open(name, dir = goldenPath(name)) {
  const policy = await golden.openPolicy(dir);
  const cases = await golden.goldenCases(name, policy.chat);
  return { policy, ...cases, replies: cases.expected.full.greedy.map(({ tokens }) => tokens) };
}

const tokensOf = (completions) => completions.map(({ tokens }) => tokens);
const sampling = { maxNewTokens: 20, temperature: 0.7, topP: 0.9, topK: 12, stopStrings: [] };

/** The log-probabilities that decoding reported are those of a pass with no cache. */
async function checkAgainstScore(t, policy, prompts, completions, temperature, microBatchSize = 1) {
  const sequences = completions.map(({ tokens }, at) => ({ prompt: prompts[at], reply: tokens }));
  const scores = await policy.logprobs(sequences, 'current', { temperature, microBatchSize });
  agree(t, joined(completions.map(({ logprobs }) => logprobs)), joined(scores), 'the sampler and the trainer');
}

for (const name of ['llama3', 'qwen3-vl']) {
  t.test(name, async (t) => {
    const { policy, prompts, replies, expected } = await open(name);
    const settings = greedy(expected.maxNewTokens);

    t.test('greedy replies are transformers’, alone or in any company', async (t) => {
      for (const [at, prompt] of prompts.entries()) t.same(tokensOf(await policy.generate(requestsFor([prompt]), settings)), [replies[at]]);
      const order = new Random(name).shuffled([...prompts.keys(), ...prompts.keys()]);
      const mixed = await policy.generate(requestsFor(order.map((at) => ({ ...prompts[at] }))), settings);
      t.same(tokensOf(mixed), order.map((at) => replies[at]));
      t.same(await policy.generate([], settings), []);
    });

    t.test('a prompt may be the start of another, or of another’s reply', async (t) => {
      const longer = { ...prompts[0], tokens: [...prompts[0].tokens, ...replies[0].slice(0, 3)] };
      const completions = await policy.generate(requestsFor([longer, prompts[0]]), greedy(6));
      t.same(tokensOf(completions), [replies[0].slice(3, 9), replies[0].slice(0, 6)]);
    });

    t.test('sampling', async (t) => {
      const group = prompts.flatMap((prompt) => Array(4).fill(prompt));
      const completions = await policy.generate(requestsFor(group), sampling);
      t.ok(new Set(tokensOf(completions).map(String)).size > group.length / 2, 'rollouts differ');
      await checkAgainstScore(t, policy, group, completions, sampling.temperature);
      const few = await policy.generate(requestsFor(group).slice(5, 9), sampling);
      t.same(tokensOf(few), tokensOf(completions).slice(5, 9), 'a reply depends on its own random stream, not on the batch');
    });

    t.test('more rows and prompt tokens than one pass takes', async (t) => {
      // Each starts differently, so little is shared and the passes end inside prompts and images.
      const many = Array.from({ length: 140 }, (_, index) => {
        const { tokens, images } = prompts[index % prompts.length];
        const lead = [7 + (index % 40), 7 + Math.floor(index / 40)];
        return { tokens: [...lead, ...tokens], images: images.map((image) => ({ ...image, start: image.start + lead.length })) };
      });
      const completions = await policy.generate(requestsFor(many), { ...sampling, maxNewTokens: 3 });
      await checkAgainstScore(t, policy, many, completions, sampling.temperature, 16);
    });
  });
}

t.test('first tokens follow transformers’ distribution, not the defaults of generation_config.json', async (t) => {
  const { policy, prompts } = await open('qwen2');
  const { shape, data } = golden.readTensors(goldenPath('qwen2', 'expected', 'full.safetensors')).get('logits');
  const probabilities = golden.logSoftmax(data.subarray(0, shape[1]), 1.3).map(Math.exp);
  // Evenly spaced uniforms give each token its probability to within 1/draws.
  const draws = 256;
  const requests = Array.from({ length: draws }, (_, i) => ({ prompt: prompts[0], random: { next: () => (i + 0.5) / draws } }));
  const drawn = tokensOf(await policy.generate(requests, { ...greedy(1), temperature: 1.3 })).flat();
  const gaps = probabilities.map((probability, token) => Math.abs(drawn.filter((id) => id === token).length / draws - probability));
  t.ok(Math.max(...gaps) <= 1 / draws);
});

t.test('every token that generation_config.json lists ends a reply', async (t) => {
  const { replies: whole, policy: original } = await open('qwen2');
  const ends = [whole[0][2], whole[1][1]];
  const dir = golden.copyCheckpoint(t, 'qwen2');
  golden.editJson(join(dir, 'generation_config.json'), (config) => config.eos_token_id.push(...ends));
  const { policy, prompts } = await open('qwen2', dir);

  const completions = await policy.generate(requestsFor(prompts), greedy(14));
  const cut = whole.map((tokens) => tokens.slice(0, tokens.findIndex((token) => ends.includes(token)) + 1));
  t.same(new Set(cut.map((tokens) => tokens.at(-1))), new Set(ends), 'both are reached');
  t.same(tokensOf(completions), cut, 'the end token is kept');
  t.same(completions.map(({ text }) => text), cut.map((tokens) => original.chat.decode(tokens.slice(0, -1))), 'but not in the text');
  t.same(new Set(completions.map(({ finish }) => finish)), new Set(['end']));

  const [last] = await policy.generate(requestsFor([prompts[0]]), greedy(cut[0].length));
  t.equal(last.finish, 'end', 'an end token in the last allowed place is no truncation');
});

t.test('stop strings', async (t) => {
  const { policy, prompts, replies } = await open('qwen3');
  // Its tokens are j, an, an, an, re, re, …
  t.match(policy.chat.decode(replies[1]), /^janananrere/);
  for (const [stopStrings, text, length, why] of [
    [['j'], 'j', 1, 'the first token'],
    [['nanr'], 'janananr', 5, 'over three tokens, and ending inside one'],
    [['rer', 'nan'], 'janan', 3, 'the earliest of several'],
    [['an', 'ja'], 'ja', 2, 'the earlier of two in one token'],
  ]) {
    const [reply] = await policy.generate(requestsFor([prompts[1]]), { ...greedy(14), stopStrings });
    t.strictSame([reply.text, reply.tokens, reply.finish], [text, replies[1].slice(0, length), 'stop'], why);
  }
  const completions = await policy.generate(requestsFor(prompts), { ...greedy(14), stopStrings: ['assistant', '\nb', 'jan'] });
  t.same(tokensOf(completions), replies.with(1, replies[1].slice(0, 2)), 'the prompt does not count, and other rows go on');
});

t.test('length limits', async (t) => {
  const { prompts, replies } = await open('qwen2');
  const context = prompts[0].tokens.length + 3;
  const policy = await golden.openPolicy(golden.copyCheckpoint(t, 'qwen2', (config) => (config.max_position_embeddings = context)));
  const completions = await policy.generate(requestsFor(prompts.slice(0, 2)), greedy(8));
  t.same(tokensOf(completions), [replies[0].slice(0, 3), replies[1].slice(0, 8)], 'the context cuts one, and maxNewTokens the other');
  t.same(completions.map(({ finish }) => finish), ['length', 'length']);

  const error = await policy.generate(requestsFor([prompts[2]]), greedy(8)).catch((thrown) => thrown);
  t.type(error, InputError);
  t.match(error.message, new RegExp(`${prompts[2].tokens.length} tokens.*context of ${context}`));
});
